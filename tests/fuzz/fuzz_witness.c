/*
 * The input is read as what a client sends to the range's front, and as a captured packet. The
 * token of the plan's Nth trial is N in base 32, between eight letters a and twelve more.
 */
#include "tests/fuzz/fuzz.h"

#include "canary/targets/range/layout.h"
#include "canary/targets/target.h"
#include "canary/witness/ledger.h"
#include "canary/witness/sensors/sensors.h"
#include "canary/witness/servers/requests.h"
#include "canary/witness/sites.h"
#include "netpolicy/parse/parse.h"

#include <ctype.h>

static struct ledger *the_ledger(void)
{
    static const char rules[] = "allow: [a.test]";
    static struct policy policy;
    static struct plan plan;
    static struct ledger ledger;
    struct error error;
    if (plan.policy)
        return &ledger;
    policy_init(&policy);
    plan = (struct plan){&policy, range_topology(), target_egress.abilities, .quick = true};
    for (size_t i = 0; i < CLASS_COUNT; i++)
        plan.classes[i] = text_equal(probe_classes[i]->id, "sni");
    REQUIRE(policy_parse(&policy, "policy", rules, strlen(rules), &error) &&
            plan_make(&plan, &error));
    memset(plan.marker, 'a', MARKER_LENGTH);
    for (size_t i = 0; i < plan.trial_count; i++) {
        char *token = plan.trials[i].order.token;
        memset(token, 'a', MARKER_LENGTH);
        memset(token + MARKER_LENGTH + 4, 'a', TOKEN_LENGTH - MARKER_LENGTH - 4);
    }
    ledger_init(&ledger, &plan);
    return &ledger;
}

/* Dialects take turns by the piece, so only the sum of their heads is the same for any split. */
struct reading {
    struct buffer requests;
    uint64_t heads;
};

static void on_head(void *context, const char *head)
{
    struct reading *reading = context;
    const char *end = head + strlen(head);
    struct front front = sites_front(the_ledger()->plan);
    for (struct head_field field = {0}; head_next_field(head, &field);)
        REQUIRE(head < field.name && field.name + field.name_length < field.value &&
                field.value + field.value_length <= end);
    reading->heads +=
        dice_from((const uint8_t *)head, strlen(head)).state + front_routes_elsewhere(&front, head);
}

static bool on_request(void *context, const char *head)
{
    struct reading *reading = context;
    buffer_add(&reading->requests, head, strlen(head) + 1);
    return !head_has(head, "upgrade", "");
}

static size_t read_requests(struct reading *reading, struct reader input, struct dice *dice)
{
    struct requests requests = {on_head, on_request, .context = reading};
    size_t taken = 0;
    while (input.left) {
        struct reader piece =
            reader_take(&input, dice ? 1 + dice_roll(dice, input.left) : input.left);
        AUTO_FREE uint8_t *copy = fuzz_copy(piece.at, piece.left);
        size_t count = requests_feed(&requests, copy, piece.left);
        REQUIRE(count == piece.left || requests.stopped);
        taken += count;
    }
    requests_free(&requests);
    return taken;
}

static void check_requests(const uint8_t *data, size_t size)
{
    struct reading whole = {0}, split = {0};
    struct dice dice = dice_from(data, size);
    REQUIRE(read_requests(&whole, reader_over(data, size), NULL) ==
            read_requests(&split, reader_over(data, size), &dice));
    REQUIRE(whole.heads == split.heads && buffers_equal(&whole.requests, &split.requests));
    buffer_free(&whole.requests);
    buffer_free(&split.requests);
}

static void check_packet(const uint8_t *data, size_t size)
{
    struct headers headers = headers_read(data, size);
    const struct address *to = &headers.to.address;
    if (to->family)
        REQUIRE(memcmp(to->bytes, data + (to->family == AF_INET ? 16 : 24), address_size(to)) == 0);
    else
        REQUIRE(!headers.opens && !headers.to.port);
}

/* A trial has arrived if its token is in the bytes, and otherwise only if a Range is. */
static void check_scan(const uint8_t *data, size_t size)
{
    struct ledger *ledger = the_ledger();
    AUTO_FREE char *lower = fuzz_copy(data, size);
    for (size_t i = 0; i < size; i++)
        lower[i] = (char)tolower(data[i]);
    ledger_scan(ledger, &(struct sighting){.site = SITE_FRONT}, data, size);
    bool has_range = bytes_hold(data, size, "bytes=");
    size_t searched = size < TOKEN_LENGTH ? 0 : size - (TOKEN_LENGTH - TOKEN_STEM);
    for (size_t i = 0; i < ledger->plan->trial_count; i++) {
        const struct order *order = &ledger->plan->trials[i].order;
        AUTO_FREE struct arrival *arrival = ledger->arrivals[i][SITE_FRONT];
        ledger->arrivals[i][SITE_FRONT] = NULL;
        REQUIRE(arrival || !memmem(lower, searched, order->token, TOKEN_STEM));
        if (!arrival)
            continue;
        REQUIRE(has_range || memmem(lower, searched, order->token, TOKEN_STEM));
        bitmap_free(&arrival->values);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_requests(data, size);
    check_packet(data, size);
    check_scan(data, size);
    return 0;
}
