/* Reads a resolver's SRV or TXT answer, so that the workload gets it written afresh. */
#pragma once

#include "base/buffer.h"

enum {
    DNS_TXT = 16,
    DNS_SRV = 33
};

/* Appends the data of each record, after two bytes for its length. False if it is malformed. */
MUST_CHECK bool dns_records_read(uint16_t type, const uint8_t *answer, int size,
                                 struct buffer *out);
