#include "proxy/http/filter.h"

enum {
    ALL_HELD_MAX = 2 * FILTER_HELD_MAX /* by all the requests of a sandbox */
};

bool filter_is_holding(const struct exchange *exchange)
{
    return exchange->filter && exchange->record.reason == REASON_ALLOWED;
}

void filter_start(struct exchange *exchange, bool expects)
{
    exchange->filter = exchange->inspection.filter;
    fields_remove(&exchange->request.head.fields, "expect");
    if (expects)
        exchange->interim = (struct head){.status = 100, .phrase = xstrdup("Continue")};
}

static bool reserve(struct exchange *exchange, size_t size, const char *detail)
{
    size_t *total = &exchange->flow->proxy->held_size;
    if (exchange->held_size + size > FILTER_HELD_MAX) {
        exchange_refuse(exchange, REASON_BODY_TOO_LARGE, detail);
        return false;
    }
    if (*total + size > ALL_HELD_MAX) {
        exchange_refuse(exchange, REASON_REQUEST_LIMIT, "their bodies are too large together");
        return false;
    }
    *total += size;
    exchange->held_size += size;
    return true;
}

static bool hold(struct exchange *exchange, struct buffer *data, const char *detail)
{
    if (!reserve(exchange, data->length, detail))
        return false;
    buffer_move(&exchange->held, data, data->length);
    return true;
}

/* An exchange with the same head, whose response no client sees. */
static struct exchange *subrequest_new(const struct exchange *exchange)
{
    const struct head *request = &exchange->request.head;
    const struct inspection *inspection = &exchange->inspection;
    struct head head = head_copy(request);
    /* git's shallow search speaks the first version of its protocol. */
    fields_remove(&head.fields, "git-protocol");
    struct exchange *subrequest = exchange_new(exchange->flow, &head);
    subrequest->record = exchange->record;
    subrequest->record.dropped = (struct dropped){0};
    subrequest->request.ended = true;
    subrequest->inspection = (struct inspection){&subrequest->record,
                                                 inspection->policy,
                                                 inspection->issued,
                                                 inspection->secure,
                                                 .credential = inspection->credential,
                                                 .path = xstrdup(inspection->path)};
    return subrequest;
}

void filter_release(struct exchange *exchange)
{
    exchange->filter = NULL;
    exchange->flow->proxy->held_size -= exchange->held_size;
    exchange->held_size = 0;
}

static void send_whole(struct exchange *exchange, struct buffer *body)
{
    struct head *head = &exchange->request.head;
    exchange->filter = NULL;
    head->streamed = false;
    head->has_length = true;
    head->length = body->length;
    buffer_move(&exchange->request.body, body, body->length);
    exchange_forward(exchange);
}

static void send_start(struct exchange *exchange)
{
    filter_release(exchange);
    exchange_forward(exchange);
    exchange_request_data(exchange, &exchange->held);
}

/* A client that is still sending would miss an answer in its own protocol. */
static void refuse(struct exchange *exchange, bool ended)
{
    struct record *record = &exchange->record;
    REQUIRE(record->reason != REASON_ALLOWED);
    exchange->answer_waits = exchange->filter->answer;
    filter_release(exchange);
    buffer_free(&exchange->held);
    audit_refusal(exchange->flow->proxy->audit, record);
    if (ended || !exchange->answer_waits)
        exchange_answer(exchange, record);
}

void filter_word_refusal(struct exchange *exchange)
{
    struct half *response = &exchange->response;
    if (exchange->inspection.filter->answer(&exchange->inspection, &response->head,
                                            &response->body))
        response->head.length = response->body.length;
}

static void step(struct exchange *exchange, bool ended)
{
    enum filter_step next = exchange->filter->step(&exchange->inspection, &exchange->held, ended);
    /* Not even --audit lends a credential to what its rule forbids. */
    enum reason reason = exchange->record.reason;
    if (next == FILTER_REFUSE && !exchange->record.rule->credential.header &&
        reason != REASON_BAD_JSON && exchange_waive(exchange, reason))
        next = FILTER_SEND;
    /* A body that was compressed has grown. */
    size_t grown = exchange->held.length - size_min(exchange->held.length, exchange->held_size);
    if (next != FILTER_REFUSE && !reserve(exchange, grown, NULL))
        buffer_free(&exchange->held);
    else if (next == FILTER_SEND && ended)
        send_whole(exchange, &exchange->held);
    else if (next == FILTER_SEND)
        send_start(exchange);
    else if (next == FILTER_SUBREQUEST && ended)
        send_whole(exchange->subrequest = subrequest_new(exchange), &exchange->held);
    else if (next != FILTER_HOLD || ended)
        refuse(exchange, ended);
}

void filter_add(struct exchange *exchange, struct buffer *data)
{
    if (!data || hold(exchange, data, NULL))
        step(exchange, data == NULL);
}

/* Its length varies with what it repeats, so neither its head nor the kind of refusal tells that.
 */
static void hold_response(struct exchange *exchange)
{
    struct half *response = &exchange->response;
    if (exchange->held_size + response->body.length > FILTER_HELD_MAX ||
        exchange->flow->proxy->held_size + response->body.length > ALL_HELD_MAX) {
        exchange_refuse(exchange, REASON_ENCODED, NULL);
        return;
    }
    if (response->body.length)
        exchange_wake_origin(exchange);
    if (!hold(exchange, &response->body, NULL) || !response->ended)
        return;
    if (!inspection_passes_gzipped(&exchange->inspection, &exchange->held)) {
        exchange_refuse(exchange, REASON_ENCODED, NULL);
        return;
    }
    exchange->withheld = false;
    buffer_move(&response->body, &exchange->held, exchange->held.length);
}

void filter_advance(struct exchange *exchange)
{
    struct exchange *subrequest = exchange->subrequest;
    if (exchange->withheld)
        hold_response(exchange);
    if (!subrequest)
        return;
    if (subrequest->record.reason != REASON_ALLOWED) {
        exchange->record = subrequest->record;
        exchange_answer(exchange, &exchange->record);
        return;
    }
    if (subrequest->withheld) {
        exchange_refuse(exchange, REASON_ENCODED, NULL);
        return;
    }
    if (subrequest->interim.status || subrequest->response.body.length)
        exchange_wake_origin(subrequest);
    head_free(&subrequest->interim);
    if (!hold(exchange, &subrequest->response.body, "the shallow clone ends too far back") ||
        !subrequest->response.ended)
        return;
    exchange_free(&exchange->subrequest);
    step(exchange, true);
}
