#include "tests/unit/unit.h"

#include "proxy/dns/pins.h"
#include "proxy/dns/query.h"

#define HEADER "\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"
#define TYPE_A "\x00\x00\x01\x00\x01"

TEST(a_question_is_read_label_by_label)
{
    static const char plain[] = HEADER "\x02OK\x04test" TYPE_A,
                      dotted[] = HEADER "\x07ok.test" TYPE_A;
    struct query query;
    assert_true(query_parse(&query, plain, sizeof plain - 1));
    assert_string_equal(query.name.text, "ok.test");
    assert_true(query_parse(&query, dotted, sizeof dotted - 1));
    assert_string_equal(query.name.text, "");
    for (size_t size = 0; size < sizeof plain - 1; size++)
        assert_true(!query_parse(&query, plain, size) || query.question.left == 0);
}

TEST(pins_are_distinct_lead_back_and_run_out_only_for_wildcards)
{
    struct policy policy;
    struct pins pins;
    struct name name;
    load_policy(&policy, "allow: ['*.x.test', exact.test]");
    pins_init(&pins, &policy);
    pins.start = 60000; /* so that they wrap around */
    for (int i = 0; i < LIMIT_WILDCARD_NAMES; i++) {
        text_format(name.text, sizeof name.text, "n%d.x.test", i);
        const struct pin *pin = pins_add(&pins, &name, policy.rules[0]);
        struct target target = {.address = pins_address(&pins, pin, i % 2 ? IPV6 : IPV4)};
        pins_translate(&pins, &target);
        assert_string_equal(target.name.text, name.text);
    }
    assert_non_null(pins_add(&pins, &name, policy.rules[0]));
    assert_null(pins_add(&pins, &(struct name){"more.x.test"}, policy.rules[0]));
    assert_non_null(pins_add(&pins, &(struct name){"exact.test"}, policy.rules[1]));

    size_t named = 0;
    for (uint32_t offset = 0; offset < 1 << 17; offset++) {
        struct target target = {.address = address_add(&policy.pinned[IPV4].address, offset)};
        pins_translate(&pins, &target);
        named += target_is_name(&target);
    }
    assert_int_equal(named, LIMIT_WILDCARD_NAMES + 1);
    pins_free(&pins);
    policy_free(&policy);
}

TEST(no_run_of_tenants_uses_up_the_pins_of_exact_names)
{
    struct policy policy;
    struct pins pins;
    struct name name;
    size_t given = 0;
    load_policy(&policy, "allow: ['*.x.test', exact.test]");
    pins_init(&pins, &policy);
    for (int tenant = 0; tenant < 8; tenant++, pins_begin_execution(&pins)) {
        for (int i = 0; i < LIMIT_WILDCARD_NAMES; i++) {
            text_format(name.text, sizeof name.text, "t%d-%d.x.test", tenant, i);
            given += pins_add(&pins, &name, policy.rules[0]) != NULL;
        }
    }
    assert_int_equal(given, 54770);
    assert_non_null(pins_add(&pins, &(struct name){"t0-0.x.test"}, policy.rules[0]));
    assert_non_null(pins_add(&pins, &(struct name){"exact.test"}, policy.rules[1]));
    pins_free(&pins);
    policy_free(&policy);
}

RUN_TESTS(T(no_run_of_tenants_uses_up_the_pins_of_exact_names),
          T(a_question_is_read_label_by_label),
          T(pins_are_distinct_lead_back_and_run_out_only_for_wildcards))
