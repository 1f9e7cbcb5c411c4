/*
 * Random policies, judged by the matcher and by a model that is written from the rules in docs/.
 * The model has no index and no parser: names are lists of labels, and ranges are strings of bits.
 * The seed is fixed. SEED=N in the environment gives other cases.
 */
#include "tests/unit/unit.h"

#include "base/buffer.h"
#include "netpolicy/path.h"

#include <stdlib.h>

enum {
    POLICIES = 1500,
    QUESTIONS = 30,
    RULES_MAX = 8,
    DENIALS_MAX = 2,
    LABELS_MAX = 4,
    BITS = 6,
    SEGMENTS_MAX = 4
};

/* So few, and so alike, that patterns overlap and near misses are common. */
static const char *const labels[] = {"a", "b", "ab"};
static const uint16_t ports[] = {80, 443, 22};

/* How addresses start: two of IPv4 and two of IPv6. The first of each is private. */
static const char *const networks[] = {"10", "11", "fd", "2a"};

enum kind {
    EXACT,
    ONE_STAR,
    TWO_STARS,
    RANGE
};

/* A pattern, or with EXACT or all its bits, a host. */
struct place {
    enum kind kind;
    size_t network;
    size_t length;
    size_t parts[BITS]; /* labels from the right, or bits from the left */
};

struct model {
    struct place rules[RULES_MAX], denials[DENIALS_MAX];
    unsigned port_sets[RULES_MAX]; /* a bit for each of `ports` */
    size_t rule_count, denial_count;
};

static size_t roll(size_t sides)
{
    static uint64_t state;
    if (!state) {
        const char *seed = getenv("SEED");
        state = seed ? strtoull(seed, NULL, 10) : 1;
    }
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % sides;
}

static struct place random_place(enum kind kind, size_t length)
{
    struct place place = {kind, kind == RANGE ? roll(COUNT(networks)) : 0, length, {0}};
    for (size_t i = 0; i < length; i++)
        place.parts[i] = roll(kind == RANGE || i < 2 ? 2 : COUNT(labels));
    return place;
}

static struct place random_pattern(bool range)
{
    return range ? random_place(RANGE, roll(BITS + 1))
                 : random_place((enum kind)roll(RANGE), 1 + roll(LABELS_MAX - 1));
}

static void spell(const struct place *place, bool with_prefix, struct buffer *out)
{
    unsigned byte = 0;
    if (place->kind != RANGE) {
        buffer_add_text(out, place->kind == ONE_STAR    ? "*."
                             : place->kind == TWO_STARS ? "**."
                                                        : "");
        for (size_t i = place->length; i-- > 0;)
            buffer_format(out, "%s.", labels[place->parts[i]]);
        buffer_add_text(out, "test");
        return;
    }
    for (size_t i = 0; i < size_min(place->length, BITS); i++)
        byte |= (unsigned)place->parts[i] << (7 - i);
    buffer_format(out, place->network < 2 ? "%s.7.%u.0" : "%s77::%02x00", networks[place->network],
                  byte);
    if (with_prefix)
        buffer_format(out, "/%zu", (place->network < 2 ? 16 : 112) + place->length);
}

static bool starts_with(const struct place *place, const struct place *start)
{
    for (size_t i = 0; i < start->length; i++)
        if (i >= place->length || place->parts[i] != start->parts[i])
            return false;
    return (place->kind == RANGE) == (start->kind == RANGE) && place->network == start->network;
}

static bool model_matches(const struct place *pattern, const struct place *host)
{
    if (!starts_with(host, pattern))
        return false;
    size_t more = host->length - pattern->length;
    return pattern->kind == EXACT      ? more == 0
           : pattern->kind == ONE_STAR ? more == 1
                                       : pattern->kind == RANGE || more >= 1;
}

/* An exact name, then the longest suffix, then * before **. For an address, the longest prefix. */
static bool model_prefers(const struct place *a, const struct place *b)
{
    if (a->kind == EXACT || b->kind == EXACT)
        return a->kind == EXACT;
    return a->length != b->length ? a->length > b->length : a->kind == ONE_STAR;
}

/* *rule is set only if it is allowed. */
static enum reason model_decide(const struct model *model, const struct place *host,
                                unsigned port_set, size_t *rule)
{
    bool named = false, allowed = false;
    for (size_t i = 0; i < model->denial_count; i++)
        if (model_matches(&model->denials[i], host))
            return REASON_DENY_LISTED;
    for (size_t i = 0; i < model->rule_count; i++) {
        if (!model_matches(&model->rules[i], host))
            continue;
        named = true;
        if ((model->port_sets[i] & port_set) &&
            (!allowed || model_prefers(&model->rules[i], &model->rules[*rule]))) {
            allowed = true;
            *rule = i;
        }
    }
    if (named)
        return allowed ? REASON_ALLOWED : REASON_PORT;
    return host->kind == RANGE && host->network % 2 == 0 ? REASON_PRIVATE : REASON_NO_RULE;
}

static bool model_has_tie(const struct model *model)
{
    for (size_t i = 0; i < model->rule_count; i++)
        for (size_t j = 0; j < i; j++) {
            const struct place *a = &model->rules[i], *b = &model->rules[j];
            if (a->kind == b->kind && starts_with(a, b) && starts_with(b, a) &&
                (model->port_sets[i] & model->port_sets[j]))
                return true;
        }
    return false;
}

static struct model random_model(bool ranges, struct buffer *text)
{
    struct model model = {.rule_count = roll(RULES_MAX + 1), .denial_count = roll(DENIALS_MAX + 1)};
    buffer_add_text(text, "allow:\n");
    for (size_t i = 0; i < model.rule_count; i++) {
        model.rules[i] = random_pattern(ranges);
        model.port_sets[i] = 1 + (unsigned)roll((1 << COUNT(ports)) - 1);
        buffer_add_text(text, ranges ? "- {cidr: '" : "- {host: '");
        spell(&model.rules[i], true, text);
        buffer_add_text(text, "', access: tcp, ports: [");
        for (size_t j = 0; j < COUNT(ports); j++)
            if (model.port_sets[i] >> j & 1)
                buffer_format(text, "%u,", ports[j]);
        buffer_add_text(text, "]}\n");
    }
    buffer_add_text(text, "deny:\n");
    for (size_t i = 0; i < model.denial_count; i++) {
        model.denials[i] = random_pattern(ranges);
        buffer_add_text(text, "- '");
        spell(&model.denials[i], true, text);
        buffer_add_text(text, "'\n");
    }
    return model;
}

static enum reason ask(const struct model *model, const struct policy *policy, bool ranges,
                       const char *text)
{
    struct place host =
        ranges ? random_place(RANGE, BITS) : random_place(EXACT, 1 + roll(LABELS_MAX));
    AUTO_BUFFER struct buffer spelt = {0};
    size_t port = roll(COUNT(ports) + !ranges), rule = 0;
    bool any_port = port == COUNT(ports); /* as the resolver asks */
    struct target target = {.port = any_port ? 0 : ports[port]};
    spell(&host, false, &spelt);
    assert_true(ranges ? address_parse(&target.address, buffer_text(&spelt), spelt.length)
                       : name_parse(&target.name, buffer_text(&spelt), spelt.length));
    enum reason expected = model_decide(model, &host, any_port ? ~0u : 1u << port, &rule);
    struct decision decision = policy_decide(policy, &target);
    AUTO_FREE char *row = xformat("%s, under\n%s", target_format(&target).text, text);
    assert_row(decision.reason == expected, row);
    assert_row(expected != REASON_ALLOWED || any_port || decision.rule->index == rule, row);
    for (size_t i = 0; i < model->rule_count; i++)
        assert_row(pattern_matches(&policy->rules[i]->pattern, &target) ==
                       model_matches(&model->rules[i], &host),
                   row);
    return expected;
}

static void compare_decisions(bool ranges)
{
    size_t ties = 0, seen[REASON_PRIVATE + 1] = {0};
    for (int i = 0; i < POLICIES; i++) {
        AUTO_BUFFER struct buffer text = {0};
        struct model model = random_model(ranges, &text);
        struct policy policy;
        struct error error;
        policy_init(&policy);
        bool loaded = policy_parse(&policy, "p.yaml", text.data, text.length, &error);
        assert_row(loaded == !model_has_tie(&model), buffer_text(&text));
        ties += !loaded;
        for (int j = 0; loaded && j < QUESTIONS; j++)
            seen[ask(&model, &policy, ranges, buffer_text(&text))]++;
        policy_free(&policy);
    }
    assert_true(ties && seen[REASON_ALLOWED] && seen[REASON_DENY_LISTED] && seen[REASON_PORT] &&
                seen[REASON_NO_RULE]);
}

TEST(names_are_decided_as_the_model_does)
{
    compare_decisions(false);
}

TEST(addresses_are_decided_as_the_model_does)
{
    compare_decisions(true);
}

/* Tries every length for each star. */
static bool model_globs(const char *pattern, const char *path)
{
    if (*pattern != '*')
        return *pattern == *path && (!*path || model_globs(pattern + 1, path + 1));
    bool crosses = pattern[1] == '*';
    return model_globs(pattern + 1 + crosses, path) ||
           (*path && (crosses || *path != '/') && model_globs(pattern, path + 1));
}

static void random_glob(struct buffer *out)
{
    static const char *const segments[] = {"a", "b", "ab", "*", "**", "a*", "*b", "a**b"};
    for (size_t count = 1 + roll(3); count > 0; count--)
        buffer_format(out, "/%s", segments[roll(COUNT(segments))]);
}

/* A path as a client spells it, its normal form, and how a lax server reads that. */
static void random_path(struct buffer *spelt, struct buffer *normal, struct buffer *lax)
{
    static const char *const segments[][3] = {
        {"a", "a", "a"},    {"b", "b", "b"},     {"ab", "ab", "ab"},        {"a%62", "ab", "ab"},
        {"a.", "a.", "a."}, {"a;b", "a;b", "a"}, {"a%2fb", "a%2Fb", "a/b"}, {"a\\b", "a\\b", "a/b"},
        {".", ".", NULL},   {"..", "..", NULL},  {"%2E.", "..", NULL}};
    const char *const *kept[SEGMENTS_MAX], *const *last;
    size_t depth = 0, count = 1 + roll(SEGMENTS_MAX);
    do {
        last = segments[roll(COUNT(segments))];
        buffer_format(spelt, "/%s", last[0]);
        if (last[2])
            kept[depth++] = last;
        else if (text_equal(last[1], "..") && depth)
            depth--;
    } while (--count);
    for (size_t i = 0; i < depth; i++) {
        buffer_format(normal, "/%s", kept[i][1]);
        buffer_format(lax, "/%s", kept[i][2]);
    }
    buffer_add_text(normal, last[2] ? "" : "/");
    buffer_add_text(lax, last[2] ? "" : "/");
}

static bool ask_path(const struct rule *rule, const char *one, const char *other)
{
    static const char *const climbs[] = {"/..%2fa", "/%2e%2e%5Ca", "/..;/a", "/%252e%252e/a"};
    AUTO_BUFFER struct buffer spelt = {0};
    AUTO_BUFFER struct buffer normal = {0};
    AUTO_BUFFER struct buffer lax = {0};
    random_path(&spelt, &normal, &lax);
    const char *path = buffer_text(&normal), *laxly = buffer_text(&lax);
    bool expected = (model_globs(one, path) || model_globs(other, path)) &&
                    (model_globs(one, laxly) || model_globs(other, laxly));
    AUTO_FREE char *normalised = path_normalise(buffer_text(&spelt), spelt.length);
    AUTO_FREE char *climbing = xformat("%s%s", path, climbs[roll(COUNT(climbs))]);
    AUTO_FREE char *row = xformat("%s, under %s and %s", buffer_text(&spelt), one, other);
    assert_row(text_equal(normalised, path), row);
    assert_row(path_matches(&rule->paths, path) == expected, row);
    assert_row(!path_matches(&rule->paths, climbing), climbing);
    return expected;
}

TEST(paths_are_matched_as_the_model_does)
{
    size_t matched = 0;
    for (int i = 0; i < POLICIES; i++) {
        AUTO_BUFFER struct buffer one = {0};
        AUTO_BUFFER struct buffer other = {0};
        struct policy policy;
        random_glob(&one);
        random_glob(&other);
        AUTO_FREE char *text = xformat("allow: [{host: a.test, access: read, paths: ['%s', '%s']}]",
                                       buffer_text(&one), buffer_text(&other));
        load_policy(&policy, text);
        for (int j = 0; j < QUESTIONS; j++)
            matched += ask_path(policy.rules[0], buffer_text(&one), buffer_text(&other));
        policy_free(&policy);
    }
    assert_in_range(matched, POLICIES, POLICIES * (QUESTIONS - 1));
}

/* There are few enough sets of methods to try them all. */
TEST(methods_are_allowed_as_the_model_does)
{
    static const char *const methods[] = {"GET", "HEAD", "OPTIONS", "POST", "DELETE"};
    const unsigned usual_reading = 3, any_reading = 7, all = (1 << COUNT(methods)) - 1;
    for (unsigned choice = 0; choice <= 2 * all + 1; choice++) {
        AUTO_BUFFER struct buffer text = {0};
        unsigned listed = choice & all, reads = choice > all;
        unsigned expected = listed ? listed : reads ? usual_reading : all;
        struct policy policy;
        struct error error;
        buffer_format(&text, "allow:\n- host: a.test\n  access: %s\n%s", reads ? "read" : "write",
                      listed ? "  methods:\n" : "");
        for (size_t i = 0; i < COUNT(methods); i++)
            if (listed >> i & 1)
                buffer_format(&text, "  - %s\n", methods[i]);
        policy_init(&policy);
        bool loaded = policy_parse(&policy, "p.yaml", text.data, text.length, &error);
        assert_row(loaded == (!reads || listed <= any_reading), buffer_text(&text));
        for (size_t i = 0; loaded && i < COUNT(methods); i++)
            assert_row(rule_allows_method(policy.rules[0], methods[i]) == (expected >> i & 1),
                       buffer_text(&text));
        assert_row(!loaded || rule_allows_method(policy.rules[0], "get") == (!listed && !reads),
                   buffer_text(&text));
        policy_free(&policy);
    }
}

RUN_TESTS(T(names_are_decided_as_the_model_does), T(addresses_are_decided_as_the_model_does),
          T(paths_are_matched_as_the_model_does), T(methods_are_allowed_as_the_model_does))
