/* What every unit test includes first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* base/error.h has one of its own */

#include "base/text.h"
#include "netpolicy/parse/parse.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...)                                    \
    int main(void)                                        \
    {                                                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }
#define T cmocka_unit_test

/* Fails with the row's input, which cmocka's own message would not show. */
#define assert_row(condition, input)                     \
    do {                                                 \
        bool holds = (condition);                        \
        if (!holds)                                      \
            print_error("for the input: %s\n", (input)); \
        assert_true(holds);                              \
    } while (0)

static inline void load_policy(struct policy *policy, const char *text)
{
    struct error error = {"", 0};
    policy_init(policy);
    bool parsed = policy_parse(policy, "p.yaml", text, strlen(text), &error);
    assert_row(parsed, error.text);
}
