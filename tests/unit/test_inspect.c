#include "tests/unit/unit.h"

#include "base/net/url.h"
#include "netpolicy/path.h"
#include "netpolicy/presets/preset.h"
#include "proxy/inspect/lock/locked.h"
#include "proxy/state/budget.h"

static bool matches(const char *pattern, const char *path)
{
    AUTO_STRINGS struct strings patterns = {0};
    AUTO_FREE char *normal = path_normalise(path, strlen(path));
    strings_add(&patterns, pattern);
    return path_matches(&patterns, normal);
}

TEST(paths_match_however_a_server_reads_them)
{
    const char *const inside[] = {"/a/",       "/a/b/c",  "/a/./b", "/b/../a/c", "/%61/b",
                                  "/a/@s%2fn", "/a/b..c", "/a/..b", "/a//b"};
    const char *const outside[] = {
        "/a",        "/ab/c",     "/a/..",    "/a/../b",  "/a/%2e%2e/b",     "/a/.%2E/b",
        "/a/..%2fb", "/a/..%5cb", "/a/..\\b", "/a/..;/b", "/a/%252e%252e/b", "/a%2fb",
        "//a/b",     "/a/b%00/c", "/A/b"};
    for (size_t i = 0; i < COUNT(inside); i++)
        assert_row(matches("/a/**", inside[i]), inside[i]);
    for (size_t i = 0; i < COUNT(outside); i++)
        assert_row(!matches("/a/**", outside[i]), outside[i]);
    assert_true(matches("/a/*.tgz", "/a/b.tgz"));
    assert_false(matches("/a/*.tgz", "/a/b/c.tgz"));
    assert_false(matches("/a/*.tgz", "/a/b%2fc.tgz"));
    assert_false(matches("/a/*.tgz", "/a/b.key;.tgz"));
}

TEST(a_dot_that_a_server_would_drop_is_no_segment)
{
    assert_true(matches("/a/*/c", "/a/.b/c"));
    assert_false(matches("/a/*/c", "/a/.;/c"));
    assert_false(matches("/a/*/c", "/a/%252e/c"));
}

TEST(a_file_of_a_locked_version_is_known_in_any_spelling)
{
    const char *const rows[][2] = {{"a@1.0", "a-1.0.tar.gz"},
                                   {"a@1.0", "a-1.0.0.zip"},
                                   {"a@1.0.0", "a-1.tar.bz2"},
                                   {"a@1.0", "a-v01.00.tar.xz"},
                                   {"a@0!1.0", "a-1.0.zip"},
                                   {"a@2!1.0", "a-2!1.0.0.zip"},
                                   {"a-b@1.0", "A_B-1.0-py3-none-any.whl"},
                                   {"a-b@1.0", "a.b-1.0-7-cp312-abi3-any.whl"},
                                   {"a@1.0rc1", "a-1.0.0-RC.1.zip"},
                                   {"a@1.0rc1", "a-1.0c1.zip"},
                                   {"a@1.0rc1", "a-1.0preview1.zip"},
                                   {"a@1.0a0", "a-1.0alpha.zip"},
                                   {"a@1.0b2", "a-1.0-beta2.zip"},
                                   {"a@1.0.post1", "a-1.0-1.zip"},
                                   {"a@1.0.post1", "a-1.0_1-py3-none-any.whl"},
                                   {"a@1.0.post1", "a-1.0rev1.zip"},
                                   {"a@1.0.dev0", "a-1.0dev.zip"},
                                   {"a@1.0", "a-1.0+cpu-py3-none-any.whl"},
                                   {"a@1.0+cu.1", "a-1.0.0+CU_1-py3-none-any.whl"},
                                   {"@s/a@1.0.0", "a-1.0.0.tgz"},
                                   {"a@1.0.0-beta.1", "a-1.0.0-beta.1.tgz"},
                                   {"b@1 a@2 a@3", "a-3.zip"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_row(versions_name_file(rows[i][0], rows[i][1]), rows[i][1]);
}

TEST(a_near_miss_is_another_version)
{
    const char *const rows[][2] = {{"a@1.0", "a-1.0.1.zip"},
                                   {"a@1.0.1", "a-1.0.zip"},
                                   {"a@1.0", "a-10.zip"},
                                   {"a@1.1", "a-1.10.zip"},
                                   {"a@1.0.1", "a-1.0-1.zip"},
                                   {"a@1.0", "a-1.0-0.zip"},
                                   {"a@1.0", "a-1.0rc1.zip"},
                                   {"a@1.0", "a-1.0.post0.zip"},
                                   {"a@1.0", "a-1.0.dev0.zip"},
                                   {"a@1.0a1", "a-1.0b1.zip"},
                                   {"a@1.0", "a-1!1.0.zip"},
                                   {"a@1.0+cpu", "a-1.0.zip"},
                                   {"a@1.0+cpu", "a-1.0+cpu.0.zip"},
                                   {"a@1.0+c", "a-1.0+rc.zip"},
                                   {"a@1.0", "ab-1.0.zip"},
                                   {"a@1.0", "a-b-1.0.zip"},
                                   {"a-b@1.0", "a-1.0.zip"},
                                   {"a@1.0", "a-1.0.exe"},
                                   {"a@1.0", "a-.zip"},
                                   {"a@1.0", "a"},
                                   {"a@1.0", ""},
                                   {"a", "a-1.zip"},
                                   {"b@1 a@2", "a-1.zip"},
                                   {"a@1.0.0", "a-1.0.0-0.tgz"},
                                   {"a@1.0.0", "a-1.0.0-beta.tgz"},
                                   {"a@1.0.0-beta", "a-1.0.0-beta.0.tgz"},
                                   {"a@1.0.0-beta.1", "a-1.0.0-b.1.tgz"},
                                   {"a@1.0.0-beta.1", "a-1.0.0-beta.10.tgz"}};
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_row(!versions_name_file(rows[i][0], rows[i][1]), rows[i][1]);
}

TEST(no_period_holds_more_than_a_rate_allows)
{
    struct policy policy;
    struct budgets budgets;
    load_policy(&policy,
                "allow: [{host: a.test, max_sent: 1kB/min}, {host: b.test, max_sent: 1 KiB}]");
    budgets_init(&budgets, &policy);
    const struct rule *rate = policy.rules[0], *total = policy.rules[1];
    assert_true(budgets_spend(&budgets, rate, 600, 1000000));
    assert_true(budgets_spend(&budgets, rate, 400, 1030000));
    assert_false(budgets_spend(&budgets, rate, 1, 1060000));
    assert_false(budgets_spend(&budgets, rate, 601, 1062000));
    assert_true(budgets_spend(&budgets, rate, 600, 1062000));
    assert_true(budgets_spend(&budgets, rate, 1000, 9000000));
    assert_true(budgets_spend(&budgets, total, 1024, 0));
    assert_false(budgets_spend(&budgets, total, 1, 9000000));
    budgets_free(&budgets);
    policy_free(&policy);
}

TEST(references_resolve_as_a_client_resolves_them)
{
    const char *const rows[][3] = {
        {"?x=1", "a.test:443", "/d/f?x=1"},     {"g?x#y", "a.test:443", "/d/g?x"},
        {"//b.test?x", "b.test:443", "/?x"},    {"HTTP://B.test/a b", "b.test:80", "/a%20b"},
        {"https://b.test:8/", "b.test:8", "/"}, {"/a:b", "a.test:443", "/a:b"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct target host = {.name = {"a.test"}, .port = 443};
        AUTO_FREE char *path = url_resolve(rows[i][0], "/d/f?old", true, &host);
        assert_string_equal(path, rows[i][2]);
        assert_string_equal(target_format(&host).text, rows[i][1]);
    }
}

TEST(presets_only_read_and_yield_to_the_users_rules)
{
    struct policy policy;
    struct error error;
    load_policy(
        &policy,
        "allow: [{preset: pypi}, {preset: crates}, {preset: go}, {preset: maven}, {preset: alpine},"
        "{preset: github}, {preset: docker-hub}, {preset: ghcr}, {preset: huggingface}, {preset: "
        "pypi},"
        "{preset: 'apt=m.test:80'}, {preset: pypi=m.test}, {preset: ghcr=m.test}, {host: pypi.org, "
        "access: write}]");
    assert_true(presets_settle(&policy, &error));
    for (size_t i = 1; i < policy.rule_count; i++)
        assert_int_equal(policy.rules[i]->access, ACCESS_READ);
    assert_int_equal(
        policy_decide(&policy, &(struct target){.name = {"pypi.org"}, .port = 443}).rule->access,
        ACCESS_WRITE);
    assert_true(policy_decide(&policy, &(struct target){.name = {"m.test"}, .port = 443})
                    .rule->protocols[PROTOCOL_OCI_PULL]);
    assert_true(policy_decide(&policy, &(struct target){.name = {"github.com"}, .port = 443})
                    .rule->protocols[PROTOCOL_GIT_FETCH]);
    policy_free(&policy);
}

TEST(a_budget_is_carried_to_the_rule_that_replaces_its_own)
{
    struct policy first, second;
    struct budgets budgets;
    load_policy(&first, "allow: [{host: a.test, max_sent: 1000/min}, {host: b.test, max_sent: "
                        "1000/min}, {host: c.test, ports: [1], max_sent: 1000}]");
    load_policy(&second, "allow: [{host: c.test, ports: [2], max_sent: 1000}, {host: b.test, "
                         "max_sent: 1000/h}, {host: a.test, ports: [443], max_sent: 1000/min}]");
    budgets_init(&budgets, &first);
    for (size_t i = 0; i < first.rule_count; i++)
        assert_true(budgets_spend(&budgets, first.rules[i], 1000, 1000000));
    budgets_carry(&budgets, &second, 1030000);
    assert_true(budgets_spend(&budgets, second.rules[0], 1000, 1030000));
    assert_false(budgets_spend(&budgets, second.rules[2], 1, 1059000));
    assert_true(budgets_spend(&budgets, second.rules[2], 1000, 1062000));
    assert_false(budgets_spend(&budgets, second.rules[1], 1, 4000000));
    assert_true(budgets_spend(&budgets, second.rules[1], 1000, 4800000));
    budgets_carry(&budgets, &first, 4800000);
    assert_false(budgets_spend(&budgets, first.rules[2], 1, 4800000));
    budgets_free(&budgets);
    policy_free(&first);
    policy_free(&second);
}

RUN_TESTS(T(a_budget_is_carried_to_the_rule_that_replaces_its_own),
          T(paths_match_however_a_server_reads_them), T(no_period_holds_more_than_a_rate_allows),
          T(a_dot_that_a_server_would_drop_is_no_segment),
          T(a_file_of_a_locked_version_is_known_in_any_spelling), T(a_near_miss_is_another_version),
          T(references_resolve_as_a_client_resolves_them),
          T(presets_only_read_and_yield_to_the_users_rules))
