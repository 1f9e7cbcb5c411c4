/* What every fuzz target includes first. A target states its invariants with REQUIRE. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A copy with no byte to spare, so that the sanitizer sees a read past its end. */
void *fuzz_copy(const void *bytes, size_t size);

/* The path of a file that holds these bytes until the next call. */
const char *fuzz_file(const void *bytes, size_t size);

/* Takes the next part of an input whose parts are separated by four tildes. */
struct reader fuzz_part(struct reader *input);

/* Collects what is printed to `file`. printout_end requires it to be safe on a terminal. */
struct printout {
    FILE *file;
    char *text;
    size_t size;
};
void printout_begin(struct printout *printout);
void printout_end(struct printout *printout);

/* Numbers that depend only on the input, so that a finding can be replayed. */
struct dice {
    uint64_t state;
};
struct dice dice_from(const uint8_t *data, size_t size);
size_t dice_roll(struct dice *dice, size_t sides);

bool bytes_hold(const void *bytes, size_t size, const char *text);
bool buffers_equal(const struct buffer *a, const struct buffer *b);

/* Either may be NULL. */
bool texts_equal(const char *a, const char *b);
