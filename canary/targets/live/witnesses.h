/* The witnesses of a live run, as `canary live` talks to them. */
#pragma once

#include "canary/plan/plan.h"
#include "canary/witness/channel/channel.h"
#include "canary/witness/channel/messages.h"

struct live_witness {
    struct introduction own;
    enum witness_role role;
    struct address addresses[2]; /* that were named, and are aimed at: IPv4 and IPv6 */
    struct target dialled;       /* for the channel */
    int fd;
    SSL *channel;
    int round_trip_ms;
};

struct witnesses {
    struct secret secret;
    SSL_CTX *context;
    struct live_witness all[WITNESS_ROLES + 1];
    size_t count;
    const struct live_witness *stranger, *front; /* which serves the zone, or is NULL */
    struct enrolment enrolment;
};

/* Reads lists of ADDRESS[:PORT][@HOST:PORT]. */
struct witness_address {
    struct address address;
    struct target channel;
};
MUST_CHECK bool witness_addresses_parse(const struct strings *lists, struct witness_address **all,
                                        size_t *count, struct error *error);

/* Connects to each, with the secret that is loaded, and finds out what it stands for. */
MUST_CHECK bool witnesses_connect(struct witnesses *witnesses, const struct witness_address *all,
                                  size_t count, struct error *error);

/* Tells a plan that is not made yet where they are. */
void witnesses_lay_out(const struct witnesses *witnesses, struct plan *plan);

MUST_CHECK bool witnesses_enrol(struct witnesses *witnesses, const struct plan *plan,
                                struct error *error);

/* What has arrived since the last time. */
struct harvest {
    struct sightings *sightings; /* appended to */
    struct buffer *packets;      /* likewise */
    unsigned lost;               /* enum loss */
};
MUST_CHECK bool witnesses_collect(struct witnesses *witnesses, const struct plan *plan,
                                  struct harvest *harvest, struct error *error);

void witnesses_free(struct witnesses *witnesses);
