/*
 * A `read` rule under a lock. The server is sent only a URL that the lock has, or that a server
 * issued in reply to one, and in that spelling. netpolicy/exposure.c counts the choices that are
 * left to the workload, so whatever adds one here must be counted there.
 */
#pragma once

#include "base/net/head.h"
#include "netpolicy/reason.h"
#include "proxy/credential/range.h"
#include "proxy/state/fetches.h"

struct inspection;

/* What a request keeps for this. Zeroed, it is under no lock. */
struct locked {
    char *root;                /* the lock's URL that it is, or that it was issued for */
    char *issued;              /* its own URL, if the lock does not have that */
    struct fetch_count *count; /* of its own URL, once it is admitted */
    bool is_index;             /* its response may link to more */
    size_t links;              /* that its response has issued */
    struct link_scan *scan;

    /* For a download that goes on. */
    bool resumes;
    struct range wanted;
    char *condition; /* the client's, which no server sees */
    bool downloading;
    uint64_t received; /* the offset in the file that the response has reached */
};

/* Finds the request's URL, and puts the known spelling in its place. */
void locked_find(struct inspection *inspection, struct head *request);

/* Refuses a request that was not found, and counts one that was. */
enum reason locked_admit(struct inspection *inspection, const struct head *request);

/* Lets the workload ask for a URL that this request's response gave. */
void locked_issue(struct inspection *inspection, const char *url, bool is_index);

/* The same, on behalf of one of the lock's URLs. */
void locked_issue_for(const struct inspection *inspection, const char *root, const char *url,
                      bool is_index);

void locked_free(struct locked *locked);

/*
 * resume.c. The numbers of a client's Range are never sent. The server is asked for the whole, or
 * for the rest from where it cut that download short, and the client's part is taken from that.
 */
void resume_request(struct inspection *inspection, const struct fields *given, struct fields *out);
void resume_choose_part(struct inspection *inspection);
void resume_response(struct inspection *inspection, struct head *response);
void resume_note_cut(const struct inspection *inspection);

/* links.c. Issues each file of a locked version to which an index links, in HTML or JSON. */
bool links_are_sought(const struct inspection *inspection, const char *url);
void links_scan(struct inspection *inspection, const char *page, const struct buffer *data);
void links_free(struct link_scan *scan);

/* versions.c. Whether a file's name is that of one of these NAME@VERSION, which spaces separate. */
bool versions_name_file(const char *versions, const char *file);
