/* The input is a lock file, of any kind. */
#include "tests/fuzz/fuzz.h"

#include "netpolicy/lock/load.h"
#include "netpolicy/parse/encoding.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/presets/preset.h"

#include <ctype.h>

#define FILE_NAME "lock"

/* It is slow to make, so each input gets the same one, with an empty lock. */
static struct policy *get_policy(void)
{
    static const char text[] =
        "allow: [{preset: pypi}, {preset: crates}, {preset: go}, {preset: github},"
        " {preset: 'npm=https://mirror.example.com/repository/npm'},"
        " {host: '*.example.com', access: read, protocol: git-fetch}]";
    static struct policy policy;
    struct error error;
    if (policy.rule_count == 0) {
        policy_init(&policy);
        strings_add(&policy.lock_flags, FILE_NAME);
        REQUIRE(policy_parse(&policy, "policy", text, strlen(text), &error) &&
                presets_settle(&policy, &error));
    }
    lock_free(&policy.lock);
    strings_free(&policy.idle_locks);
    policy.lock_size = 0;
    return &policy;
}

/* Only a line that starts with a dash has options. A backslash or a quote can split one. */
static bool may_include(const uint8_t *data, size_t size)
{
    static const char *const starts[] = {"-r", "-c", "-\\", "-\"", "-'"};
    AUTO_BUFFER struct buffer decoded = {0};
    struct error error;
    if (!encoding_decode(FILE_NAME, data, size, &decoded, &error))
        return false;
    for (char *rest = buffer_text(&decoded), *line; (line = lock_next_line(&rest));) {
        if (line[strspn(line, " \t")] != '-')
            continue;
        for (size_t i = 0; i < COUNT(starts); i++)
            if (strstr(line, starts[i]) || (rest && strstr(rest, starts[i])))
                return true;
    }
    return false;
}

static void check_entry(const struct policy *policy, const struct lock_entry *entry)
{
    struct target host;
    REQUIRE(lock_host_of(entry->url, &host) && lock_find(&policy->lock, entry->url) == entry);
    REQUIRE(policy_decide(policy, &host).reason == REASON_ALLOWED);
    REQUIRE(strlen(entry->url) <= LOCK_URL_MAX && entry->times >= 1);
    for (const char *at = entry->url; *at; at++)
        REQUIRE(isascii(*at) && isgraph(*at));
}

static bool list_urls(const void *bytes, size_t size, struct buffer *list)
{
    struct policy *policy = get_policy();
    struct error error;
    bool read = lock_parse(policy, FILE_NAME, bytes, size, &error);
    REQUIRE(policy->lock_files.count == 0);
    if (!read) {
        REQUIRE(text_starts(error.text, FILE_NAME ":") && isdigit(error.text[sizeof FILE_NAME]));
        return false;
    }
    lock_finish(&policy->lock);
    for (size_t i = 0; i < policy->lock.count; i++)
        check_entry(policy, &policy->lock.entries[i]);
    lock_format(&policy->lock, list);
    return true;
}

/* The list of a lock's URLs is itself a lock, and the same one. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    if (!may_include(data, size) && list_urls(data, size, &first))
        REQUIRE(list_urls(first.data, first.length, &second) && buffers_equal(&first, &second));
    return 0;
}
