/* What one sandbox may take of its proxy. docs/limits.md says what happens past each. */
#pragma once

enum {
    LIMIT_CONNECTIONS = 10000,
    LIMIT_REQUESTS = 10000, /* in flight */
    LIMIT_MEMORY_MIB = 2048,

    LIMIT_HEAD_SECONDS = 60,     /* for a TLS hello or handshake, or a request's head */
    LIMIT_RESTING_SECONDS = 600, /* for HTTP with no request in flight */
    LIMIT_IDLE_SECONDS = 86400,  /* for anything else */

    LIMIT_QUERIES_BURST = 20000,
    LIMIT_QUERIES_PER_SECOND = 5000,
    LIMIT_RECORD_LOOKUPS = 256,
    LIMIT_WILDCARD_NAMES = 10000, /* in one execution */

    LIMIT_WINDOW_MIB = 32,   /* of one HTTP/2 download */
    LIMIT_WINDOWS_MIB = 128, /* of them all */
    LIMIT_REPLAY_MIB = 4,    /* of one request's body, kept to be sent again */
    LIMIT_REPLAYS_MIB = 32,

    LIMIT_ANSWER_SECONDS = 120,
    LIMIT_QUESTIONS_OPEN = 16,
    LIMIT_QUESTIONS_BURST = 32,
    LIMIT_QUESTIONS_PER_MINUTE = 6,
    /* The log: each of these at once, and then as much again each day. */
    LIMIT_LOG_MIB = 4096,         /* what is allowed, unless --log-limit says otherwise */
    LIMIT_LOG_NEW_KIB = 512,      /* refusals that are new, for each reason */
    LIMIT_LOG_REPEATED_KIB = 1024 /* all other refusals */
};
