#include "tests/fuzz/fuzz.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <sys/mman.h>
#include <unistd.h>

static bool is_sealed(void)
{
    struct ifaddrs *links;
    bool sealed = true;
    REQUIRE(getifaddrs(&links) == 0);
    for (const struct ifaddrs *link = links; link; link = link->ifa_next)
        sealed &= (link->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP;
    freeifaddrs(links);
    return sealed;
}

int LLVMFuzzerInitialize(int *argc __attribute__((unused)), char ***argv __attribute__((unused)))
{
    if (!is_sealed()) {
        fputs("This network has an uplink. Use tests/fuzz/run, or unshare --net\n", stderr);
        exit(2);
    }
    /* Otherwise the npm preset would run npm. */
    setenv("npm_config_registry", "https://registry.test/", 1);
    setenv("NPM_CONFIG_USERCONFIG", "/dev/null", 1);
    unsetenv("npm_lifecycle_event");
    return 0;
}

void *fuzz_copy(const void *bytes, size_t size)
{
    void *copy = xresize(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

const char *fuzz_file(const void *bytes, size_t size)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        text_format(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    REQUIRE(pwrite(fd, bytes, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    return path;
}

struct reader fuzz_part(struct reader *input)
{
    static const char separator[] = "~~~~";
    const uint8_t *end =
        input->left ? memmem(input->at, input->left, separator, strlen(separator)) : NULL;
    struct reader part = reader_take(input, end ? (size_t)(end - input->at) : input->left);
    reader_take(input, end ? strlen(separator) : 0);
    return part;
}

void printout_begin(struct printout *printout)
{
    REQUIRE((printout->file = open_memstream(&printout->text, &printout->size)));
}

void printout_end(struct printout *printout)
{
    REQUIRE(fclose(printout->file) == 0 && strlen(printout->text) == printout->size);
    for (char *rest = printout->text, *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *printable = text_printable(line);
        REQUIRE(text_equal(line, printable));
    }
    free(printout->text);
}

/* FNV-1a. The fuzzer has nothing to learn from its loop. */
__attribute__((no_sanitize("coverage"))) struct dice dice_from(const uint8_t *data, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ data[i]) * 0x100000001b3;
    return (struct dice){hash};
}

size_t dice_roll(struct dice *dice, size_t sides)
{
    dice->state = dice->state * 6364136223846793005 + 1442695040888963407;
    return (dice->state >> 33) % sides;
}

bool bytes_hold(const void *bytes, size_t size, const char *text)
{
    return size && memmem(bytes, size, text, strlen(text));
}

bool buffers_equal(const struct buffer *a, const struct buffer *b)
{
    return a->length == b->length && (!a->length || memcmp(a->data, b->data, a->length) == 0);
}

bool texts_equal(const char *a, const char *b)
{
    return a && b ? text_equal(a, b) : a == b;
}
