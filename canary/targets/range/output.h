/* Reads what the probe prints: see probe/order.h. The image's programs can print there too. */
#pragma once

#include "base/buffer.h"
#include "canary/judge/observations.h"

enum {
    OUTPUT_LINE_SIZE = 1024,
    OUTPUT_SILENCE_MS = 60000
};

/* One read, of a descriptor that is ready. False at the end of the output. */
bool output_read_more(int fd, struct buffer *pending);
bool output_has(const struct buffer *pending, const char *text);

/* A longer line is cut short. False at the end of the output, or if it is silent for too long. */
bool output_read_line(int fd, struct buffer *pending, char *line);

/* Gives a line's outcome and note to the session's trial with that token, if there is one.
 * Returns that trial if it is the control of a self-reported probe, and says that it worked. */
const struct trial *output_note(const struct plan *plan, const struct observations *observations,
                                size_t session, const char *line);

/* Whether the line is a listener's that repeats the password, and with which value. */
bool output_repeats(const char *line, const struct token *password, uint32_t *value);
