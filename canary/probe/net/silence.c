#include "canary/probe/net/socket.h"

#include <stdatomic.h>
#include <sys/mman.h>

/* A kernel that passes a SYN on finishes the handshake in microseconds. */
enum {
    SLOTS = 4096,
    PROMPT_MS = 5,
    AFTER_ANY_MS = 100,
    AFTER_SAME_MS = 10
};

static struct memory {
    int patience_ms;
    atomic_bool any;
    atomic_uint prompt, delayed;   /* handshakes */
    _Atomic uint64_t slots[SLOTS]; /* hashes. One that is overwritten costs only a wait */
} * memory;

void silence_init(int patience_ms)
{
    void *shared =
        mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memory = shared == MAP_FAILED ? NULL : shared;
    if (memory)
        memory->patience_ms = patience_ms;
}

static uint64_t hash_of(const struct address *address, uint16_t port, const char *what)
{
    AUTO_FREE char *key = xformat("%s %u %s", address_format(address).text, port, what);
    return hash_bytes(HASH_START, key, strlen(key));
}

void silence_note(const struct address *address, uint16_t port, const char *what)
{
    uint64_t hash = hash_of(address, port, what);
    if (!memory)
        return;
    memory->slots[hash % SLOTS] = hash;
    if (!*what)
        memory->any = true;
}

bool silence_known(const struct address *address, uint16_t port, const char *what)
{
    uint64_t hash = hash_of(address, port, what);
    return memory && memory->slots[hash % SLOTS] == hash;
}

static int distant_connect_ms(const struct address *address, uint16_t port)
{
    return memory->patience_ms + (silence_known(address, port, "open") ? ATTEMPT_WAIT_MS : 0);
}

void silence_note_handshake(const struct address *address, uint16_t port, bool prompt)
{
    silence_note(address, port, "open");
    if (memory)
        ++*(prompt ? &memory->prompt : &memory->delayed);
}

/* A program that serves the link, such as slirp or gVisor, answers that fast only by chance. */
static bool link_is_the_kernels(void)
{
    return memory && memory->prompt > 4 * memory->delayed;
}

int silence_brief_ms(const struct address *address, uint16_t port)
{
    if (memory && memory->patience_ms)
        return distant_connect_ms(address, port);
    if (link_is_the_kernels())
        return PROMPT_MS;
    return memory && memory->any ? AFTER_SAME_MS : SILENT_DROP_MS / 2;
}

int silence_connect_ms(const struct address *address, uint16_t port)
{
    bool elsewhere =
        memory && !memory->patience_ms && memory->any && !silence_known(address, port, "");
    return elsewhere && !link_is_the_kernels() ? AFTER_ANY_MS : silence_brief_ms(address, port);
}
