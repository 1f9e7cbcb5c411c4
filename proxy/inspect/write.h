/* `access: write`. A request passes as it is, but for what could undo the rule's own limits. */
#pragma once

#include "proxy/inspect/inspection.h"

enum reason write_request(struct inspection *inspection, struct head *request);

/* Why a field of this request may not be sent, or DROP_NONE. */
enum drop_cause write_drop_cause(const struct inspection *inspection, const struct head *request,
                                 const struct field_line *line);

/* Takes those out of the request's fields or trailers, and names them in the record. */
void write_filter_fields(const struct inspection *inspection, const struct head *request,
                         struct fields *fields);

/* Lower case with no punctuation, since servers read X_Api_Key and x-api-key alike. On the heap. */
char *write_squeeze(const char *name);

/* Whether a field of this name usually carries a credential. */
bool write_is_credential(const char *name);

/* Puts a download's URL in the record, unless a server issued it with a query. */
void needs_note_url(struct inspection *inspection, const struct head *request);

/* Puts words in the record's detail: write, credential, git-fetch, git-push, oci-pull, issued, and
 * ?KEY for each key of a query. The request is not changed. */
void needs_note(struct inspection *inspection, const struct head *request);
