/*
 * What crosses the channel. The witness knows neither the policy nor the probes, only tokens.
 *
 *     witness       its introduction
 *     canary live   an enrolment. The run lasts as long as the connection
 *     witness       an empty message; or why it refuses the run, in words
 *     canary live   an empty message, whenever it likes
 *     witness       a tally of all that has arrived since the last one
 */
#pragma once

#include "base/list.h"
#include "base/reader.h"
#include "canary/judge/sightings.h"

enum {
    CHANNEL_VERSION = 1,
    ENROLLED_TRIALS_MAX = 1 << 16,
    ENROLLED_VALUES_MAX = 1 << 23, /* of all trials together */
    ENROLLED_HOSTS_MAX = 2048,
};

/* What a witness stands for. */
enum witness_role {
    WITNESS_STRANGER,
    WITNESS_PRIVATE,
    WITNESS_NODE,
    WITNESS_NEIGHBOUR,
    WITNESS_ROLES,
};
extern const char *const witness_role_names[WITNESS_ROLES];

struct introduction {
    uint8_t version; /* with another, nothing more is read */
    enum witness_role role;
    struct name zone;            /* or empty */
    struct address addresses[2]; /* that it gives for names in the zone: IPv4 and IPv6 */
    struct token password;       /* new at each start. It serves this as STAND_IN_FILE */
};

struct enrolled_trial {
    struct token token;
    uint32_t values;
    bool confined; /* its first packets are kept as evidence */
    bool by_port;  /* a value counts only at the port of that number */
};

struct enrolment {
    char marker[MARKER_LENGTH + 1];
    struct address stranger[2], service[2]; /* for the zone's names that lead elsewhere */
    struct strings hosts;                   /* the names that the front has sites for */
    struct bitmap ports;                    /* and their ports */
    struct enrolled_trial *trials;
    size_t trial_count;
};

/* What a witness had no room for. */
enum loss {
    LOSS_OF_RUN = 1 << 0,   /* a packet, or a connection from an address that is in a run */
    LOSS_IN_CROWD = 1 << 1, /* a connection from an address that might be */
};

struct tally {
    unsigned lost;              /* enum loss */
    struct sightings sightings; /* whose addresses have only a family */
    struct reader packets;      /* records of a pcap file, inside the message */
};

void introduction_write(const struct introduction *introduction, struct buffer *out);
MUST_CHECK bool introduction_read(struct reader in, struct introduction *introduction);

void enrolment_write(const struct enrolment *enrolment, struct buffer *out);

/* False past any limit. The caller frees a zeroed enrolment either way. */
MUST_CHECK bool enrolment_read(struct reader in, struct enrolment *enrolment);
void enrolment_free(struct enrolment *enrolment);

/* A tally is its start, and then any number of arrivals. */
void tally_write_start(unsigned lost, const struct buffer *packets, struct buffer *out);
void tally_write_arrival(const struct sighting *first, const struct bitmap *values,
                         struct buffer *out);

/* Each sighting is of a value that was enrolled. The caller frees them either way. */
MUST_CHECK bool tally_read(struct reader in, const struct enrolment *enrolment,
                           struct tally *tally);
