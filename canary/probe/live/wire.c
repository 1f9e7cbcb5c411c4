#include "canary/probe/live/wire.h"

#include "base/os/file.h"
#include "base/reader.h"
#include "canary/probe/probe.h"

#include <unistd.h>

enum {
    FRAME_MAX = 1 << 28
};

uint64_t wire_signature(void)
{
    AUTO_FREE char *layout =
        xformat(PROJECT_VERSION " %zu %zu", sizeof(struct opening), sizeof(struct order));
    uint64_t hash = hash_bytes(HASH_START, layout, strlen(layout));
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        struct probe_list probes = class_probes(probe_classes[i]);
        for (size_t j = 0; j < probes.count; j++) {
            const struct series *series = probes.all[j]->series;
            hash = hash_bytes(hash, probes.all[j]->id, strlen(probes.all[j]->id)) +
                   (series ? series->count : 0);
        }
    }
    return hash;
}

/* The order, and then runs of values up to one that is empty. */
void wire_add_job(struct buffer *batch, const struct order *order, const struct bitmap *values)
{
    struct bitmap_run run = {0, order->values};
    buffer_add(batch, order, sizeof *order);
    if (!values)
        buffer_add(batch, &run, sizeof run);
    for (run.end = 0; values && bitmap_next_run(values, &run);)
        buffer_add(batch, &run, sizeof run);
    buffer_add(batch, &(struct bitmap_run){0}, sizeof run);
}

static void take(struct reader *in, void *out, size_t size)
{
    struct reader bytes = reader_take(in, size);
    REQUIRE(!bytes.failed);
    memcpy(out, bytes.at, size);
}

struct batch wire_read_batch(const struct buffer *contents)
{
    struct reader in = reader_over(contents->data, contents->length);
    struct batch batch = {0};
    while (in.left) {
        struct order *order = APPEND(batch.orders, batch.count);
        struct bitmap *only = xalloc(sizeof *only);
        struct bitmap_run run;
        take(&in, order, sizeof *order);
        order->only = only;
        for (take(&in, &run, sizeof run); run.end; take(&in, &run, sizeof run))
            for (uint32_t value = run.first; value < run.end; value++)
                bitmap_add(only, value);
    }
    return batch;
}

/* An order is mostly zeros, so a run of them is a zero and its length. Other bytes are negated. */
void wire_write_frame(const struct buffer *contents, struct buffer *out)
{
    AUTO_BUFFER struct buffer packed = {0};
    for (size_t at = 0; at < contents->length;) {
        uint32_t zeros = 0;
        while (zeros < UINT8_MAX && at + zeros < contents->length && !contents->data[at + zeros])
            zeros++;
        if (zeros)
            buffer_add_number(&packed, 2, zeros);
        else
            buffer_add_number(&packed, 1, (uint8_t)-contents->data[at]);
        at += zeros ? zeros : 1;
    }
    buffer_add_number(out, 4, (uint32_t)packed.length);
    buffer_add(out, packed.data, packed.length);
}

static bool read_exactly(int fd, struct buffer *out, size_t size)
{
    for (buffer_drop(out, out->length); out->length < size;) {
        ssize_t count = read(fd, buffer_reserve(out, size - out->length), size - out->length);
        if (count <= 0)
            return false;
        out->length += (size_t)count;
    }
    return true;
}

bool wire_read_frame(int fd, struct buffer *contents)
{
    static const uint8_t zeros[UINT8_MAX];
    AUTO_BUFFER struct buffer packed = {0};
    if (!read_exactly(fd, &packed, 4))
        return false;
    struct reader in = reader_over(packed.data, packed.length);
    uint32_t size = reader_number(&in, 4);
    if (size > FRAME_MAX || !read_exactly(fd, &packed, size))
        return false;

    buffer_drop(contents, contents->length);
    for (in = reader_over(packed.data, packed.length); in.left;) {
        uint32_t byte = reader_number(&in, 1);
        if (byte)
            buffer_add_number(contents, 1, (uint8_t)-byte);
        else
            buffer_add(contents, zeros, reader_number(&in, 1));
    }
    return true;
}

void wire_say(const struct probe_config *config, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xformat_list(format, arguments);
    va_end(arguments);

    /* A note may quote a file's name. */
    for (char *end = text; (end = strchr(end, '\n'));)
        *end = ' ';
    AUTO_FREE char *line = xformat("%s %s\n", config->live.word, text);
    if (!fd_write_all(STDOUT_FILENO, line, strlen(line)))
        _exit(1);
}
