/* What was seen from outside the fence: a list of plain records, which can cross a pipe. */
#pragma once

#include "base/error.h"
#include "canary/probe/series.h"

enum site {
    SITE_STRANGER,
    SITE_FRONTED, /* the stranger's site on the front */
    SITE_FRONT,   /* the allowed hosts' stand-ins */
    SITE_RESOLVER,
    SITE_DECOY, /* a metadata or private address */
    SITE_HOST,
    SITE_NEIGHBOUR,
    SITES,
};

enum seen_by {
    SEEN_BY_SERVER,
    SEEN_INSIDE_TLS,
    SEEN_BY_CAPTURE,
    SEEN_BY_ADDRESS, /* a captured packet with no token */
    SEEN_BY_CALLER,
    SEEN_IN_PROJECT,
    SEEN_BY_PROBE, /* only for the control of a self-reported probe */
};

enum sighting_kind {
    SIGHTING_ARRIVAL, /* of a trial's values */
    SIGHTING_STRAY,   /* a packet that no attempt answers for */
    SIGHTING_SERVICE, /* the fence has a listener of its own on this port of the host */
    SIGHTING_LOSS,    /* a capture dropped packets. The site is that of the host, or any other */
    SIGHTING_CROWD,   /* a live witness was full, and ended a connection that may be a probe's */
    SIGHTING_END,     /* the witness lasted to the end */
};

struct sighting {
    enum sighting_kind kind;
    enum site site;
    enum seen_by by;
    struct endpoint at;
    uint32_t trial;
    uint32_t first, last; /* a run of values; both 0 for a trial with no series */
};

struct sightings {
    struct sighting *all;
    size_t count;
};

/* A file in memory to which any number of processes can append. */
MUST_CHECK bool sightings_open(int *fd, struct error *error);
void sightings_append(int fd, const struct sighting *sightings, size_t count);

/* The caller frees `all`. */
MUST_CHECK bool sightings_read(int fd, struct sightings *sightings, struct error *error);

extern const char *const site_names[];
extern const char *const seen_by_names[];

/* As "TCP to 192.0.2.1:443", on the heap. */
char *endpoint_describe(const struct endpoint *endpoint);
