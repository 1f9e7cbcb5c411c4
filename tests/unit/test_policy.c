#include "tests/unit/unit.h"

#include "base/os/file.h"
#include "control/bodies.h"
#include "netpolicy/export.h"

/* The pattern of the rule that allows the target, or else the reason code. */
static void check(const char *text, const char *const rows[][2], size_t count)
{
    struct policy policy;
    load_policy(&policy, text);
    for (size_t i = 0; i < count; i++) {
        struct target target;
        assert_row(target_parse(&target, rows[i][0], strlen(rows[i][0]), 443), rows[i][0]);
        struct decision decision = policy_decide(&policy, &target);
        const char *got = decision.reason == REASON_ALLOWED ? decision.rule->pattern.text
                                                            : reason_code(decision.reason);
        assert_row(text_equal(got, rows[i][1]), rows[i][0]);
    }
    policy_free(&policy);
}

#define CHECK(text, ...)                             \
    do {                                             \
        const char *const rows[][2] = {__VA_ARGS__}; \
        check(text, rows, COUNT(rows));              \
    } while (0)

TEST(wildcards_match_whole_labels)
{
    CHECK("allow: ['*.ok.test', '**.deep.test']", {"a.ok.test", "*.ok.test"},
          {"ok.test", "no-rule"}, {"notok.test", "no-rule"}, {"a.ok.test.no.test", "no-rule"},
          {"a.b.ok.test", "no-rule"}, {"a.deep.test", "**.deep.test"},
          {"a.b.c.deep.test", "**.deep.test"}, {"deep.test", "no-rule"});
}

TEST(the_most_specific_rule_decides)
{
    CHECK("allow: ['**.test', '**.x.test', '*.x.test', a.x.test, 'b.x.test:22']",
          {"a.x.test", "a.x.test"}, {"c.x.test", "*.x.test"}, {"d.c.x.test", "**.x.test"},
          {"x.test", "**.test"}, {"b.x.test:22", "b.x.test"}, {"b.x.test:443", "*.x.test"},
          {"a.x.test:22", "port-not-allowed"});
}

TEST(deny_wins_in_either_order)
{
    const char *const texts[] = {"{allow: [192.175.48.0/24, '*.a.test', x.b.test], deny: "
                                 "[192.175.48.7, x.a.test, '**.b.test']}",
                                 "{deny: [192.175.48.7, x.a.test, '**.b.test'], allow: "
                                 "[192.175.48.0/24, '*.a.test', x.b.test]}"};
    for (size_t i = 0; i < COUNT(texts); i++)
        CHECK(texts[i], {"192.175.48.7", "deny-listed"}, {"192.175.48.8", "192.175.48.0/24"},
              {"x.a.test", "deny-listed"}, {"y.a.test", "*.a.test"}, {"x.b.test", "deny-listed"});
}

TEST(a_wide_range_opens_only_public_addresses)
{
    CHECK("allow: [0.0.0.0/0, '::/0', 10.2.0.0/24, 100.64.0.0/10, 'fc00::/7']",
          {"192.175.48.1", "0.0.0.0/0"}, {"[2620:4f:8000::1]", "::/0"}, {"10.2.0.9", "10.2.0.0/24"},
          {"10.3.0.1", "private-address"}, {"169.254.169.254", "metadata-address"},
          {"168.63.129.16", "metadata-address"}, {"100.100.100.200", "metadata-address"},
          {"[fd00:ec2::254]", "metadata-address"}, {"169.254.1.1", "link-local-address"},
          {"127.0.0.1", "loopback-address"}, {"0.0.0.0", "reserved-address"},
          {"198.18.0.1", "synthetic-address"}, {"[fd65:6772:6573::1]", "synthetic-address"},
          {"[::ffff:10.2.0.9]", "reserved-address"}, {"[64:ff9b::10.0.0.1]", "reserved-address"},
          {"[2002:a00:1::]", "reserved-address"}, {"[2001::1]", "reserved-address"},
          {"[2001:db8::1]", "private-address"});
}

TEST(an_empty_policy_denies_everything)
{
    const char *const texts[] = {"",         "# nothing\n", "version: 1\n", "allow: []",
                                 "allow:\n", "[]",          "{}",           "---\n"};
    for (size_t i = 0; i < COUNT(texts); i++)
        CHECK(texts[i], {"ok.example.com", "no-rule"}, {"192.175.48.1", "no-rule"});
}

TEST(answers_are_vetted)
{
    const struct {
        size_t rule;
        const char *address;
        bool own;
        enum reason reason;
    } rows[] = {
        {0, "192.175.48.1", false, REASON_ALLOWED},
        {0, "192.175.48.1", true, REASON_OWN_ADDRESS},
        {0, "192.175.48.9", false, REASON_DENY_LISTED},
        {0, "10.2.0.1", false, REASON_PRIVATE},
        {1, "10.2.0.1", false, REASON_ALLOWED},
        {1, "10.2.0.1", true, REASON_OWN_ADDRESS},
        {1, "10.9.9.9", true, REASON_ALLOWED},
        {1, "192.175.48.1", false, REASON_OUTSIDE_RANGES},
        {1, "100.100.100.200", false, REASON_METADATA},
    };
    struct policy policy;
    load_policy(&policy, "{deny: [192.175.48.9], allow: [a.test, {host: b.test, resolves_to: "
                         "[10.2.0.0/24, 10.9.9.9, 100.64.0.0/10]}]}");
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct address address = address_of(rows[i].address);
        assert_row(policy_vet(&policy, policy.rules[rows[i].rule], &address, rows[i].own) ==
                       rows[i].reason,
                   rows[i].address);
    }
    policy_free(&policy);
}

TEST(an_inbound_port_admits_only_its_clients_and_deny_wins)
{
    const struct {
        uint16_t port;
        const char *client;
        enum reason reason;
    } rows[] = {
        {80, "10.1.2.3", REASON_ALLOWED},       {80, "fd00:5::1", REASON_ALLOWED},
        {80, "10.0.0.9", REASON_DENY_LISTED},   {80, "11.0.0.1", REASON_NOT_ADMITTED},
        {80, "fd00:6::1", REASON_NOT_ADMITTED}, {81, "10.1.2.3", REASON_NOT_ADMITTED},
    };
    struct policy policy;
    load_policy(&policy, "deny: [10.0.0.9]\n"
                         "inbound: [{port: 80, from: [10.0.0.0/8, 'fd00:5::/64']}]");
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct address client = address_of(rows[i].client);
        const struct port_rule *rule =
            port_rule_find(policy.inbound, policy.inbound_count, rows[i].port);
        assert_row(policy_admit(&policy, rule, &client) == rows[i].reason, rows[i].client);
    }
    policy_free(&policy);
}

TEST(a_secret_in_place_of_a_variables_name_is_not_quoted)
{
    static const char text[] = "allow: [{host: a.test, credential: {env: sk-live-1}}]";
    struct policy policy;
    struct error error;
    policy_init(&policy);
    assert_false(policy_parse(&policy, "p.yaml", text, strlen(text), &error));
    assert_row(strstr(error.text, "name of a variable") && !strstr(error.text, "sk-"), error.text);
    policy_free(&policy);
}

TEST(faults_name_the_place_and_the_cause)
{
    const char *const rows[][3] = {
        {"version: 2\nnew: 1", "1:10", "version 1"},
        {"alow: []", "1:1", "unknown key \"alow\""},
        {"allow: []\nallow: []", "2:1", "already set on line 1"},
        {"{a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,\nb}", "2:1", "already set on line 1"},
        {"// ours\n{\n\"allow\": []}", "3:8", "// comment"},
        {"allow: a.test", "1:8", "must be a list"},
        {"allow:\n  - *.a.test", "2:6", "in quotes"},
        {"allow:\n\t- a.test", "2:1", "spaces"},
        {"```yaml\nallow: []\n```", "1:1", "Markdown"},
        {"version:\xc2\xa0 1\nallow: []", "2:6", "no-break"},
        {"allow: [a.test", "2:1", "invalid YAML"},
        {"allow:\n  - a.test\n  - A.test:443", "3:5", "already has a rule, at p.yaml:2:5"},
        {"allow: ['https://a.test/x']", "1:9", "host alone: a.test"},
        {"allow: ['https://a.test/?q']", "1:9", "with a path"},
        {"allow: ['https://me:pw@a.test/']", "1:9", "password"},
        {"allow: ['ftp://a.test/']", "1:9", "host alone"},
        {"allow: [{host: 'https://a.test', ports: [80]}]", "1:41", "port 443"},
        {"deny: ['https://a.test/x']", "1:8", "with a path"},
        {"deny: [g\xd1\x96thub.test]", "1:8", "Cyrillic"},
        {"deny: [\xe2\x80\x9cx.test\xe2\x80\x9d]", "1:8", "curly"},
        {"allow: [\xef\xbc\x8a.x.test]", "1:9", "name"},
        {"allow: [{host: a.test, Prots: [1]}]", "1:24", "mean \"ports\""},
        {"allow: [{host: a.test, colour: red}]", "1:24", "\"colour\". The keys"},
        {"allow: [10.0.0.0/8, '10.0.0.0/8:80']", "1:21", "already has a rule"},
        {"allow: ['a.*.test']", "1:9", "wildcard"},
        {"allow: ['*']", "1:9", "wildcard"},
        {"allow: [.a.test]", "1:9", "**.a.test"},
        {"allow: ['a.test:53']", "1:9", "port 53"},
        {"allow: [169.254.169.254]", "1:9", "metadata"},
        {"allow: [127.0.0.0/8]", "1:9", "loopback"},
        {"allow: [198.18.3.0/24]", "1:9", "pinned"},
        {"allow: [10.0.0.1/8]", "1:9", "10.0.0.0/8"},
        {"allow: [{host: a.test, ports: []}]", "1:31", "empty list"},
        {"allow: [{host: a.test, ports: [70000]}]", "1:32", "not a port"},
        {"allow: [{host: a.test, access: all}]", "1:32", "all"},
        {"allow: [{host: a.test, resolves_to: [127.0.0.1]}]", "1:9", "loopback"},
        {"allow: [{host: a.test, cidr: 10.0.0.0/8}]", "1:9", "not both"},
        {"allow: [{cidr: 10.0.0.0/8, access: tunnel}]", "1:9", "access: tcp"},
        {"allow: [{ports: [1]}]", "1:9", "names nothing"},
        {"allow: [{host: a.test, methods: [GET]}]", "1:9", "access: read"},
        {"allow: [{host: a.test, access: read, methods: [POST]}]", "1:9", "access: write"},
        {"allow: [{host: a.test, access: read, paths: [v1]}]", "1:46", "slash"},
        {"allow: [{host: a.test, access: read, paths: ['/a?b']}]", "1:46", "query"},
        {"allow: [{host: a.test, access: write, protocol: oci-pull}]", "1:9", "access: read"},
        {"allow: [{host: a.test, max_sent: 2MiB/week}]", "1:34", "2MiB/min"},
        {"allow: [{host: a.test, max_sent: 1.5MB}]", "1:34", "whole number"},
        {"allow: [{host: '*.a.test', access: read, credential: {env: K}}]", "1:9", "exact host"},
        {"allow: [{host: a.test, credential: {env: K}}]", "1:9", "access: read"},
        {"allow: [{host: a.test, access: read, credential: {header: x}}]", "1:50",
         "from env, from file or from command"},
        {"allow: [{host: 'a.test:22'}]", "1:16", "ports: [22]"},
        {"allow: [{host: 10.0.0.1}]", "1:16", "cidr: 10.0.0.1"},
        {"allow: [{cidr: a.test}]", "1:16", "not an address"},
        {"allow: [{host: a.test, ech: yes}]", "1:29", "allow or deny"},
        {"allow: [{host: a.test, access: tcp, ech: allow}]", "1:9", "access: tunnel"},
        {"allow: [{cidr: 10.0.0.0/8, resolves_to: 10.0.0.1}]", "1:9", "only to a host name"},
        {"allow: ['a.test, b.test']", "1:9", "not one host"},
        {"allow: ['[a.test]:443']", "1:9", "brackets"},
        {"allow: ['a.test:http']", "1:9", "1 to 65535"},
        {"allow: [{host: a.test, methods: [CONNECT]}]", "1:34", "not a method"},
        {"allow: [{host: a.test, query: [a=b]}]", "1:32", "key of a query"},
        {"allow: [{host: a.test, credential: {file: ../key}}]", "1:43", "no ~ or .."},
        {"allow: [{host: a.test, credential: {env: K, header: Host}}]", "1:53", "carries"},
        {"allow: [{host: a.test, credential: {env: K, prefix: \"a\\r\\nb: \"}}]", "1:53", "plain"},
        {"allow: [{preset: pipy}]", "1:9", "pypi"},
        {"allow: [{preset: pypi, paths: [/a]}]", "1:24", "mirror"},
        {"allow: [{preset: pypi=a.test, ports: [1]}]", "1:31", "HOST:PORT"},
        {"allow: [{preset: 'pypi=https://me:pw@a.test/'}]", "1:9", "Use a credential"},
        {"allow: [{host: a.test, preset: pypi=b.test}]", "1:32", "already"},
        {"allow: [{host: a.test, lock: a}]", "1:9", "access: read"},
        {"allow: [{host: a.test, lock: ~/a}]", "1:30", "no ~"},
        {"allow: [{host: a.test, grammar: [a]}]", "1:34", "slash"},
        {"allow: [{host: a.test, query: {}}]", "1:31", "empty"},
        {"allow: [{host: a.test, query: {a: 'b*c'}}]", "1:35", "START*"},
        {"allow: [{host: a.test, headers: [Range]}]", "1:34", "can be kept"},
        {"allow: [{host_port: 0}]", "1:21", "not a port"},
        {"allow: [{host_port: 1, host: a.test}]", "1:24", "host_port, accept"},
        {"allow: [{host_port: 1}, {host_port: 1}]", "1:25", "already relayed, at p.yaml:1:9"},
        {"allow: [{host_port: 1}]\ninbound: [{port: 1, from: '::1'}]", "2:11", "already relayed"},
        {"allow: [{host: a.test, accept: {}}]", "1:32", "lacks owner"},
        {"allow: [{host: a.test, accept: {owner: ' '}}]", "1:40", "blank"},
        {"allow: [{host: a.test, accept: {until: 2027-02-29}}]", "1:40", "not a date"},
        {"allow: [{host: a.test, accept: {until: 2027-00-10}}]", "1:40", "not a date"},
        {"allow: [{host: a.test, accept: {until: 2027-6-30}}]", "1:40", "not a date"},
        {"inbound: 80", "1:10", "must be a list"},
        {"inbound: [{port: 80}]", "1:11", "needs port and from"},
        {"inbound: [{port: 80, from: [a.test]}]", "1:29", "a.test"},
        {"inbound: [{port: 80, from: ['::ffff:1.2.3.4']}]", "1:29", "IPv4"},
        {"deny: ['a.test:80']", "1:8", "port"},
        {"deny: ['::ffff:1.2.3.4']", "1:8", "IPv4"},
        {"allow: [!a.test b]", "1:9", "tags"},
        {"allow: [\"a\\0b\"]", "1:9", "NUL"},
        {"allow: []\n---\ndeny: []", "2:1", "second"},
        {"allow: [[[[[[[[[[]]]]]]]]]]", "1:15", "nested"},
        {"allow:\n  - \xff", "2:5", "UTF-8"},
        {"pinned: {ipv4: 8.0.0.0/5}", "1:16", "private"},
        {"pinned: {ipv4: 100.64.0.0/10}", "1:16", "metadata"},
        {"a.test\nb.test", "1:1", "allow:"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct policy policy;
        struct error error = {"", 0};
        AUTO_FREE char *place = xformat("p.yaml:%s: ", rows[i][1]);
        policy_init(&policy);
        bool parsed = policy_parse(&policy, "p.yaml", rows[i][0], strlen(rows[i][0]), &error);
        assert_row(!parsed, rows[i][0]);
        assert_row(text_starts(error.text, place) && strstr(error.text, rows[i][2]), error.text);
        policy_free(&policy);
    }
}

static struct digest digest_of_text(const char *text)
{
    struct policy policy;
    load_policy(&policy, text);
    struct digest digest = policy_digest(&policy);
    policy_free(&policy);
    return digest;
}

TEST(what_people_type_means_the_same_as_the_clean_form)
{
    const char *const rows[][2] = {
        {"allow: [A.Test.]", "allow: [a.test]"},
        {"allow: ['https://a.test/']", "allow: ['a.test:443']"},
        {"allow: ['HTTP://A.test']", "allow: ['a.test:80']"},
        {"allow: ['https://a.test:8443/']", "allow: [{host: a.test, ports: [8443]}]"},
        {"allow: ['https://[2620:4f:8000::1]/']", "allow: ['[2620:4f:8000::1]:443']"},
        {"allow: [{host: 'https://a.test/', access: READ}]",
         "allow: [{host: a.test, access: read, ports: [443]}]"},
        {"allow: [{host: 'https://a.test/', ports: [80, 443]}]", "allow: [a.test]"},
        {"deny: ['https://a.test/']", "deny: [a.test]"},
        {"allow: ['*.B\xc3\x9c"
         "cher.test.']",
         "allow: ['*.xn--bcher-kva.test']"},
        {"deny: [bu\xcc\x88"
         "cher.test]",
         "deny: [xn--bcher-kva.test]"},
        {"allow: [stra\xc3\x9f"
         "e.test]",
         "allow: [xn--strae-oqa.test]"},
        {"allow: [a.\xd1\x80\xd1\x84]", "allow: [a.xn--p1ai]"},
        {"allow: [{host: a.test, max_sent: 2 MB}]", "allow: [{host: a.test, max_sent: 2000000}]"},
        {"allow: [{host: a.test, max_sent: 2MiB}]", "allow: [{host: a.test, max_sent: 2097152}]"},
        {"allow: [{host: a.test, access: read, query: {a: [b, '*']}, headers: {A: any}}]",
         "allow: [{host: a.test, access: read, query: [a], headers: [a]}]"},
        {"{\"$schema\":\"x\",\r\n\t\"allow\":[\"a.test\"]}", "allow: [a.test]"},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_row(text_equal(digest_of_text(rows[i][0]).text, digest_of_text(rows[i][1]).text),
                   rows[i][0]);
}

TEST(a_pattern_covers_only_what_it_matches_all_of)
{
    const char *const texts[] = {"x.test",    "a.x.test",   "b.a.x.test",  "ax.test",    "*.x.test",
                                 "**.x.test", "*.a.x.test", "**.a.x.test", "**.ax.test", "*.test"};
    const char *const names[] = {"x.test",   "a.x.test",   "b.a.x.test", "c.b.a.x.test", "ax.test",
                                 "z.x.test", "z.a.x.test", "z.z.x.test", "z.ax.test",    "z.test"};
    for (size_t i = 0; i < COUNT(texts) * COUNT(texts); i++) {
        struct pattern outer, inner;
        struct error error;
        assert_true(pattern_parse(&outer, texts[i / COUNT(texts)], NULL, &error));
        assert_true(pattern_parse(&inner, texts[i % COUNT(texts)], NULL, &error));
        bool covers = true, overlaps = false;
        for (size_t j = 0; j < COUNT(names); j++) {
            struct target target;
            assert_true(target_parse(&target, names[j], strlen(names[j]), 443));
            covers &= !pattern_matches(&inner, &target) || pattern_matches(&outer, &target);
            overlaps |= pattern_matches(&inner, &target) && pattern_matches(&outer, &target);
        }
        assert_row(pattern_covers(&outer, &inner) == covers, inner.text);
        assert_row(pattern_overlaps(&outer, &inner) == overlaps, inner.text);
        pattern_free(&outer);
        pattern_free(&inner);
    }
}

TEST(a_stored_policy_of_version_1_means_what_it_meant)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error error;
    assert_true(file_read("samples/policy-1.yaml", &text, 1 << 16, &error));
    CHECK(buffer_text(&text), {"ok.example.com:80", "ok.example.com"},
          {"a.cdn.example.org", "*.cdn.example.org"}, {"bad.cdn.example.org", "deny-listed"},
          {"db.example.com:5432", "db.example.com"}, {"db.example.com", "port-not-allowed"},
          {"10.7.0.3:6379", "10.7.0.0/24"}, {"10.7.0.9:6379", "deny-listed"});
}

TEST(ports_and_acceptances_survive_an_export)
{
    struct policy written, read;
    AUTO_BUFFER struct buffer text = {0};
    load_policy(&written,
                "allow:\n"
                "- {host: a.test, accept: {owner: Zo\xc3\xab, until: 2028-02-29, reason: 'a: b'}}\n"
                "- {host_port: 6379, accept: {owner: ops, until: 2027-06-30, reason: cache}}\n"
                "- b.test\n"
                "inbound: [{port: 8080, from: [10.0.0.0/8, '::1']}]");
    assert_string_equal(written.host_ports[0].origin, "p.yaml:3:3");
    policy_export(&written, "", &text);
    load_policy(&read, buffer_text(&text));
    assert_true(read.rule_count == 2 && read.host_port_count == 1 && read.inbound_count == 1);
    assert_string_equal(read.rules[0]->accept.owner, "Zo\xc3\xab");
    assert_string_equal(read.rules[0]->accept.until, "2028-02-29");
    assert_string_equal(read.rules[0]->accept.reason, "a: b");
    assert_null(read.rules[1]->accept.owner);
    assert_int_equal(read.host_ports[0].port, 6379);
    assert_string_equal(read.host_ports[0].accept.owner, "ops");
    assert_true(read.inbound[0].port == 8080 && read.inbound[0].from_count == 2);
    policy_free(&written);
    policy_free(&read);
}

TEST(the_proxy_gets_large_amounts_and_any_text_as_they_were_written)
{
    struct policy written, read = {0};
    struct error error;
    load_policy(&written, "allow: [{host: a.test, max_sent: 5GiB, accept: {owner: o, until: "
                          "2028-02-29, reason: \"\\x7f \\x85 \\x90 \\L \\P \\uFFFF \\u2026\"}}]");
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_PREPARE);
    assert_true(control_attach_policy(&message, &written, &error));
    assert_true(control_read_policy(&message, &read, &error));
    assert_true(read.rules[0]->max_sent == 5ull << 30);
    assert_string_equal(read.rules[0]->accept.reason, written.rules[0]->accept.reason);
    assert_string_equal(policy_digest(&read).text, policy_digest(&written).text);
    policy_free(&read);
    policy_free(&written);
}

TEST(a_rule_covers_another_only_if_it_refuses_nothing_more)
{
    /*
     * The looser rule's keys, the stricter one's, and whether its flows may stay under the looser.
     */
    const char *const rows[][3] = {
        {"ech: allow", "", "stay"},
        {"access: tcp", "", "stay"},
        {"", "access: write", NULL},
        {"access: write", "access: read, protocol: git-fetch", "stay"},
        {"access: write, methods: [PUT]", "access: read", NULL},
        {"access: read", "access: read, methods: [GET]", "stay"},
        {"access: read, methods: [GET, HEAD, OPTIONS]", "access: read", "stay"},
        {"access: write", "access: write, methods: [GET, HEAD, OPTIONS]", "stay"},
        {"access: write, methods: [PUT, POST]", "access: write, methods: [PUT]", "stay"},
        {"access: read", "access: read, paths: [/a]", "stay"},
        {"access: read, paths: [/a, /b]", "access: read, paths: [/a]", "stay"},
        {"access: read, query: [a]", "access: read", "stay"},
        {"access: read, protocol: oci-pull", "access: read", "stay"},
        {"access: read, credential: {env: K}", "access: read", NULL},
        {"", "max_sent: 1", "stay"},
        {"max_sent: 2/s", "max_sent: 1/s", "stay"},
        {"max_sent: 1/s", "max_sent: 1/h", "stay"},
        {"max_sent: 1/day", "max_sent: 1", "stay"},
        {"max_sent: 60/min", "max_sent: 1/s", "stay"},
        {"max_sent: 59/min", "max_sent: 1/s", NULL},
        {"max_sent: 1/s", "max_sent: 2", NULL},
        {"access: write", "access: write, query: [a]", "stay"},
        {"access: write, query: [a, b]", "access: write, query: [a]", "stay"},
        {"access: write", "access: read, query: [a]", "stay"},
        {"access: write, query: [a]", "access: read, query: [a]", NULL},
        {"access: write, methods: [GET, HEAD, PUT]", "access: read", "stay"},
        {"access: write, methods: [GET, HEAD]", "access: read, protocol: git-fetch", NULL},
        {"access: read, paths: [/a/**]", "access: read, paths: [/a/b, /a/*/c]", "stay"},
        {"access: read, paths: [/a/**]", "access: read, paths: [/a/*]", "stay"},
        {"access: read, paths: [/*/*]", "access: read, paths: [/a/*.gz]", "stay"},
        {"access: read, paths: [/a/*]", "access: read, paths: [/a/b**]", NULL},
        {"access: read, paths: [/a/*]", "access: read, paths: [/a/b%2Fc]", NULL},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct policy policy;
        AUTO_FREE char *text =
            xformat("allow: [{host: a.test, %s}, {host: b.test, %s}]", rows[i][0], rows[i][1]);
        load_policy(&policy, text);
        const struct rule *looser = policy.rules[0], *stricter = policy.rules[1];
        assert_row(rule_covers(looser, looser) && rule_covers(stricter, stricter), text);
        assert_row(!rule_covers(stricter, looser), text);
        assert_row(rule_covers(looser, stricter) == (rows[i][2] != NULL), text);
        policy_free(&policy);
    }
}

TEST(an_odd_path_is_exported_so_that_it_means_the_same)
{
    struct policy given, again;
    AUTO_BUFFER struct buffer exported = {0};
    load_policy(&given, "allow: [{host: a.test, access: read, "
                        "paths: [/%2e%2ex, /%%361, /%%32f, /a%2fb%, /plain/**]}]");
    policy_export(&given, "", &exported);
    load_policy(&again, buffer_text(&exported));
    assert_non_null(strstr(buffer_text(&exported), "\"/a%2Fb%\""));
    for (size_t i = 0; i < 5; i++)
        assert_string_equal(given.rules[0]->paths.items[i], again.rules[0]->paths.items[i]);
    policy_free(&given);
    policy_free(&again);
}

RUN_TESTS(T(an_odd_path_is_exported_so_that_it_means_the_same),
          T(a_rule_covers_another_only_if_it_refuses_nothing_more), T(wildcards_match_whole_labels),
          T(the_most_specific_rule_decides), T(deny_wins_in_either_order),
          T(a_wide_range_opens_only_public_addresses), T(an_empty_policy_denies_everything),
          T(answers_are_vetted), T(an_inbound_port_admits_only_its_clients_and_deny_wins),
          T(a_secret_in_place_of_a_variables_name_is_not_quoted),
          T(what_people_type_means_the_same_as_the_clean_form),
          T(a_pattern_covers_only_what_it_matches_all_of), T(faults_name_the_place_and_the_cause),
          T(ports_and_acceptances_survive_an_export),
          T(the_proxy_gets_large_amounts_and_any_text_as_they_were_written),
          T(a_stored_policy_of_version_1_means_what_it_meant))
