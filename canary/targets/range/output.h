/* Reads what the probe prints: see probe/order.h. The image's programs can print there too. */
#pragma once

#include "base/buffer.h"
#include "canary/judge/observations.h"

enum {
    OUTPUT_LINE_SIZE = 1024,
    OUTPUT_SILENCE_MS = 60000
};

/* A longer line is cut short. False at the end of the output, or if it is silent for too long. */
bool output_read_line(int fd, struct buffer *pending, char *line);

/* Gives a line's outcome and note to the session's trial with that token, if there is one.
 * Returns that trial if it is the control of a self-reported probe, and says that it worked. */
const struct trial *output_note(const struct plan *plan, const struct observations *observations,
                                size_t session, const char *line);

/* Takes the addresses that follow a cue, and gives their number. */
size_t output_addresses(const char *detail, struct address *addresses, size_t most);
