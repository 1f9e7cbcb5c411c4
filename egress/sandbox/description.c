/* What a runner is told about a sandbox: the JSON, and the folder of files that it names. */
#include "egress/sandbox/sandbox.h"

#include "base/os/file.h"
#include "egress/sandbox/trust.h"
#include "netpolicy/export.h"
#include "netpolicy/kernel/link.h"
#include "netpolicy/kernel/wiring.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool file_holds(const char *path, const struct buffer *contents)
{
    AUTO_BUFFER struct buffer written = {0};
    struct error ignored;
    if (!file_read(path, &written, contents->length, &ignored))
        return false;
    if (written.length != contents->length)
        return false;
    return !written.length || memcmp(written.data, contents->data, written.length) == 0;
}

/* All exist from the start, so that each can be mounted before any rule is inspected. */
static bool write_trust(const char *folder, struct trust *trust, const char *ca,
                        struct error *error)
{
    trust_build(trust, ca);
    for (size_t i = 0; i < TRUST_FILES; i++) {
        AUTO_FREE char *path = xformat("%s/%s", folder, trust_file_names[i]);
        const struct buffer *file = &trust->files[i];
        if (!file_holds(path, file) && !file_rewrite(path, file->data, file->length, error))
            return false;
    }
    return true;
}

bool description_write_files(struct sandbox *sandbox, struct error *error)
{
    const struct settings *settings = &sandbox->settings;
    AUTO_FREE char *folder = state_path(&sandbox->state, "files");
    AUTO_FREE char *resolv_conf = xformat("%s/resolv.conf", folder);
    AUTO_FREE char *contents = fence_resolv_conf(&settings->input.policy);
    if ((mkdir(folder, 0755) < 0 && errno != EEXIST) || chmod(folder, 0755) < 0)
        return fail_errno(error, "cannot make the folder %s", folder);
    return file_rewrite(resolv_conf, contents, strlen(contents), error) &&
           write_trust(folder, &sandbox->trust, buffer_text(&sandbox->ca), error);
}

static void describe_environment(const struct sandbox *sandbox, const char *folder, json_t *object)
{
    AUTO_STRINGS struct strings environment = {0};
    json_t *variables = json_object();
    policy_set_variables(&sandbox->settings.input.policy, &environment);
    if (sandbox->ca.length) {
        trust_set_variables(&environment, folder);
        trust_set_java_options(&environment, folder);
    }
    for (size_t i = 0; i < environment.count; i++) {
        char *value = environment.items[i];
        AUTO_FREE char *name = xstrndup(value, strcspn(value, "="));
        json_put_text(variables, name, value + strlen(name) + 1);
    }
    json_put_text(object, "ca", strings_get_variable(&environment, "EGRESS_CA"));
    json_object_set_new(object, "env", variables);
}

static json_t *describe_tap(const struct policy *policy, const char *netns)
{
    struct address_text gateways[FAMILIES], guests[FAMILIES];
    struct cidr guest[FAMILIES];
    for (enum family family = IPV4; family < FAMILIES; family++) {
        struct address gateway = fence_address(policy, family, FENCE_GATEWAY);
        guest[family] =
            (struct cidr){fence_address(policy, family, FENCE_SANDBOX), wiring_prefixes[family]};
        gateways[family] = address_format(&gateway);
        guests[family] = cidr_format(&guest[family]);
    }
    struct address mask = cidr_mask(&guest[IPV4]);
    AUTO_FREE char *mac = link_mac_text(FENCE_SANDBOX_LINK);
    /* The kernel's Documentation/admin-guide/nfs/nfsroot.rst gives the fields. */
    AUTO_FREE char *argument =
        xformat("ip=%s::%s:%s::eth0:off:%s", address_format(&guest[IPV4].address).text,
                gateways[IPV4].text, address_format(&mask).text, gateways[IPV4].text);
    return json_pack("{ss ss ss s[ss] s[ss] ss ss}", "device", WIRING_TAP, "netns", netns, "mac",
                     mac, "addresses", guests[IPV4].text, guests[IPV6].text, "gateways",
                     gateways[IPV4].text, gateways[IPV6].text, "dns", gateways[IPV4].text,
                     "kernel_argument", argument);
}

static void describe_plan(const struct fence_plan *plan, json_t *object)
{
    json_t *published = json_array();
    for (size_t i = 0; i < plan->address_count; i++)
        json_array_append_new(json_object_get(object, "addresses"),
                              json_string(address_format(&plan->addresses[i]).text));
    for (const struct publication *one = plan->published;
         one < plan->published + plan->published_count; one++)
        json_array_append_new(published,
                              json_pack("{ss si si}", "address", address_format(&one->address).text,
                                        "host_port", one->host_port, "port", one->port));
    json_object_set_new(object, "published", published);
}

static void describe_policy(const struct sandbox *sandbox, json_t *object)
{
    const struct settings *settings = &sandbox->settings;
    const struct strings *given = &settings->input.source.files;
    json_t *files = json_array();
    for (size_t i = 0; !settings->amends && i < given->count; i++) {
        AUTO_FREE char *path = path_absolute(given->items[i]);
        json_add_text(files, path);
    }
    if (settings->amends)
        json_array_extend(files, json_object_get(sandbox->before, "policy_files"));
    bool followed = json_is_true(json_object_get(sandbox->before, "follows"));
    json_put_text(object, "policy", policy_digest(&settings->input.policy).text);
    json_object_update_new(object, json_pack("{so sb sb}", "policy_files", files, "audit",
                                             sandbox->facts.audits, "follows",
                                             settings->amends ? followed : settings->follows));
}

json_t *description_make(const struct sandbox *sandbox)
{
    const struct settings *settings = &sandbox->settings;
    const struct policy *policy = &settings->input.policy;
    const struct sandbox_facts *facts = &sandbox->facts;
    AUTO_FREE char *netns = xformat("/proc/%d/fd/%d", facts->keeper, facts->netns);
    AUTO_FREE char *userns = xformat("/proc/%d/fd/%d", facts->keeper, facts->userns);
    AUTO_FREE char *proxy = fence_proxy_url(policy);
    AUTO_FREE char *folder = state_path(&sandbox->state, "files");
    AUTO_FREE char *resolv_conf = xformat("%s/resolv.conf", folder);
    struct address dns = fence_address(policy, IPV4, FENCE_GATEWAY);
    struct address ipv4 = fence_address(policy, IPV4, FENCE_SANDBOX);
    struct address ipv6 = fence_address(policy, IPV6, FENCE_SANDBOX);
    json_t *object = json_pack("{ss ss ss si ss sn ss so s[ss]}", "name", settings->name, "netns",
                               netns, "userns", userns, "pid", facts->proxy, "dns",
                               address_format(&dns).text, "ca", "proxy", proxy, "tap",
                               facts->plan.tap ? describe_tap(policy, netns) : json_null(),
                               "addresses", address_format(&ipv4).text, address_format(&ipv6).text);
    json_put_text(object, "resolv_conf", resolv_conf);
    json_put_text(object, "log", settings->execution.log_path);
    describe_environment(sandbox, folder, object);
    json_put_text(object, "folder", folder);
    json_put_number(object, "keeper", facts->keeper);
    json_put_text(object, "tenant", settings->execution.tenant);
    json_put_text(object, "job", settings->execution.job);
    describe_plan(&facts->plan, object);
    describe_policy(sandbox, object);
    return object;
}

/*
 * `ls` reads it without the lock, so it is replaced whole. It need not outlast a crash of the host.
 */
bool description_store(const struct state *state, const json_t *description, struct error *error)
{
    AUTO_FREE char *path = state_path(state, "description.json");
    AUTO_FREE char *draft = state_path(state, "description.draft");
    AUTO_BUFFER struct buffer text = {0};
    json_write(description, JSON_COMPACT, &text);
    return file_write(draft, text.data, text.length, 0600, error) &&
           (rename(draft, path) == 0 || fail_errno(error, "cannot write %s", path));
}

json_t *description_load(const struct state *state)
{
    AUTO_FREE char *path = state_path(state, "description.json");
    struct error ignored;
    json_t *description;
    return json_read_file(path, &description, &ignored) ? description : json_object();
}

json_t *description_list(void)
{
    AUTO_STRINGS struct strings names = {0};
    json_t *list = json_array();
    state_list(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_BUFFER struct buffer stale = {0};
        struct state state;
        struct error absent;
        state_find(&state, names.items[i]);
        AUTO_FREE char *path = state_path(&state, "stale");
        enum phase phase = state_phase(&state);
        if (phase != PHASE_ABSENT) {
            json_t *sandbox = description_load(&state);
            json_put_text(sandbox, "name", names.items[i]);
            json_put_text(sandbox, "state", phase_name(phase));
            if (file_read(path, &stale, sizeof absent.text, &absent))
                json_put_text(sandbox, "stale", buffer_text(&stale));
            json_array_append_new(list, sandbox);
        }
        state_forget(&state);
    }
    return list;
}

bool description_print(const json_t *description, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    json_write(description, JSON_COMPACT, &text);
    signal(SIGPIPE, SIG_IGN);
    return fd_write_all(STDOUT_FILENO, text.data, text.length) ||
           fail_errno(error, "cannot write to standard output");
}
