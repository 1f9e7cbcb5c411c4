/*
 * The CNI plugin. Alone, it fences the container's namespace, and the proxy dials from the host.
 * With a delegate, the cluster's own plugin wires an outer namespace, and the proxy dials from
 * there:
 *
 *     pod: eth0, with the pod's address === gateway ... proxy, in the outer namespace === cluster
 */
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "egress/runners/cni/delegate.h"
#include "egress/runners/cni/plugin.h"
#include "egress/runners/oci/admit.h"
#include "egress/runners/sandboxes.h"
#include "images/spec.h"
#include "netpolicy/kernel/fence.h"
#include "netpolicy/kernel/link.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: egress-canary-cni\n\n"
    "A CNI plugin that confines a container's network. A container runtime calls it, with\n"
    "CNI_COMMAND set and the network's configuration on standard input.\n\n"
    "Keys of the configuration:\n"
    "  policy                the policy's name; with none, all is denied\n"
    "  policies              the folder of policies (/etc/egress/policies)\n"
    "  flags                 a list of flags for `egress up`\n"
    "  delegate              the folder with the cluster's own network configuration\n";

enum {
    CONFIG_MAX = 16 << 20,
    /* The CNI specification, section 5: "Error". */
    CODE_VERSION = 1,
    CODE_INVALID = 7,
    CODE_FAILED = 100
};

static bool fence(struct cni_request *request, int host_side, json_t **description,
                  struct error *error)
{
    AUTO_FREE char *name = sandboxes_cni_name(request->id);
    if (!text_equal(request->interface, "eth0"))
        return fail(error,
                    "the fence is to be the container's only link, eth0, and not %s. Attach no "
                    "other network",
                    request->interface);
    strings_add(&request->settings.flags, "--netns", request->netns);
    return sandboxes_up(name, &request->settings.flags, host_side, description, error);
}

static bool add_alone(struct cni_request *request, json_t **result, struct error *error)
{
    AUTO_JSON json_t *description = NULL;
    if (json_object_get(request->config, "prevResult"))
        return fail(error,
                    "an earlier plugin has given the container a link. List egress-canary-cni "
                    "alone, with \"delegate\" if need be");
    if (!fence(request, -1, &description, error))
        return false;
    const json_t *addresses = json_object_get(description, "addresses");
    const char *gateway = json_get_text(description, "dns");
    AUTO_FREE char *mac = link_mac_text(FENCE_SANDBOX_LINK);
    AUTO_FREE char *ipv4 = xformat("%s/30", json_string_value(json_array_get(addresses, 0)));
    AUTO_FREE char *ipv6 = xformat("%s/126", json_string_value(json_array_get(addresses, 1)));
    *result =
        json_pack("{s[{ss ss ss}] s[{ss ss si}{ss si}] s{s[s]}}", "interfaces", "name", "eth0",
                  "mac", mac, "sandbox", request->netns, "ips", "address", ipv4, "gateway", gateway,
                  "interface", 0, "address", ipv6, "interface", 0, "dns", "nameservers", gateway);
    delegate_convert(*result, json_get_text(request->config, "cniVersion"));
    return true;
}

/* The runtime knows only the pod's namespace, and the cluster's plugins only the outer one. */
static void rename_namespace(json_t *result, const char *path)
{
    json_t *interface;
    size_t i;
    json_array_foreach (json_object_get(result, "interfaces"), i, interface)
        if (*json_get_text(interface, "sandbox"))
            json_put_text(interface, "sandbox", path);
}

static bool fence_pod(struct cni_request *request, const char *outer, json_t *result,
                      struct error *error)
{
    AUTO_JSON json_t *description = NULL;
    AUTO_CLOSE int host_side = open(outer, O_RDONLY | O_CLOEXEC);
    const json_t *entry;
    size_t i;
    json_array_foreach (json_object_get(result, "ips"), i, entry) {
        const char *address = json_get_text(entry, "address");
        strings_adopt(&request->settings.flags,
                      xformat("--address=%.*s", (int)strcspn(address, "/"), address));
    }
    rename_namespace(result, request->netns);
    return (host_side >= 0 || fail_errno(error, "cannot open %s", outer)) &&
           fence(request, host_side, &description, error);
}

/* `outer` stands in for the pod's namespace if it exists. */
static bool pass_on(const struct cni_request *request, const char *command, const char *outer,
                    json_t **result, struct error *error)
{
    AUTO_JSON json_t *list = NULL;
    bool fenced = outer_netns_exists(outer);
    if (fenced)
        rename_namespace(json_object_get(request->config, "prevResult"), outer);
    return !*request->delegate ||
           (delegate_find(request->delegate, &list, error) &&
            delegate_run(list, command, request->config, fenced ? outer : NULL, result, error));
}

/* After a failure the runtime calls DEL, for which a delegate needs the outer namespace. */
static bool add(struct cni_request *request, const char *outer, json_t **result,
                struct error *error)
{
    bool selected;
    if (!*request->netns)
        return fail(error, "CNI_NETNS is not set");
    if (!cni_request_choose(request, &selected, error))
        return false;
    if (selected && !outer_netns_make(outer, error))
        return false;
    if (*request->delegate)
        return pass_on(request, "ADD", outer, result, error) &&
               (!selected || fence_pod(request, outer, *result, error));
    struct error later;
    bool added = add_alone(request, result, error);
    if (!added && !outer_netns_remove(outer, &later))
        error_print(&later);
    return added;
}

static bool check(const struct cni_request *request, const char *outer, struct error *error)
{
    AUTO_FREE char *name = sandboxes_cni_name(request->id);
    AUTO_JSON json_t *description = NULL;
    if (!*request->delegate || outer_netns_exists(outer)) {
        if (!sandboxes_find(name, &description, error))
            return false;
        if (!description)
            return fail(error,
                        "the sandbox %s is not up, so the container has no network. Restart it",
                        name);
        if (!admit_network(request->netns, error))
            return false;
    }
    return pass_on(request, "CHECK", outer, NULL, error);
}

static bool carry_out(struct cni_request *request, const char *command, json_t **result,
                      struct error *error)
{
    AUTO_FREE char *name = sandboxes_cni_name(request->id);
    AUTO_FREE char *outer = outer_netns_path(request->id);
    if (text_equal(command, "ADD"))
        return add(request, outer, result, error);
    if (text_equal(command, "CHECK"))
        return check(request, outer, error);
    if (text_equal(command, "DEL"))
        return sandboxes_down(name, error) && pass_on(request, command, outer, NULL, error) &&
               outer_netns_remove(outer, error);
    return fail(error, "CNI_COMMAND is \"%s\", and must be ADD, DEL, CHECK or VERSION", command);
}

/*
 * A delegate such as Multus may have taken us for its own delegate. It may call from a daemon, so
 * no variable would reach that call, and a lock tells it apart.
 */
static bool carry_out_once(struct cni_request *request, const char *command, json_t **result,
                           struct error *error)
{
    AUTO_CLOSE int lock = -1;
    bool nested;
    if (!attachment_lock(request->id, &lock, &nested, error))
        return false;
    /* The outer call does the deleting. A DEL that failed would keep the pod for ever. */
    if (nested && text_equal(command, "DEL"))
        return true;
    if (nested)
        return fail(error,
                    "a delegation loop: the network in %s calls egress-canary-cni, which had "
                    "called it. Have that network delegate to the cluster's own plugin, as with "
                    "Multus's multusMasterCNI",
                    request->delegate);
    if (text_equal(command, "ADD")) {
        attachments_sweep();
        if (!attachment_record(request->id, request->netns, error))
            return false;
    }
    if (!carry_out(request, command, result, error))
        return false;
    return !text_equal(command, "DEL") || attachment_forget(request->id, error);
}

/* Gives 0, or the error's code. */
static int serve(struct cni_request *request, const char *command, json_t **result,
                 struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (text_equal(command, "VERSION")) {
        *result = json_pack("{ss so}", "cniVersion", "1.0.0", "supportedVersions",
                            spec_list(delegate_versions));
        return 0;
    }
    error_set(error, "cannot read the configuration from standard input");
    if (!fd_read_all(STDIN_FILENO, &text, CONFIG_MAX) ||
        !json_parse(&text, &request->config, error) || !cni_request_read(request, error))
        return CODE_INVALID;
    const char *version = json_get_text(request->config, "cniVersion");
    if (!text_listed(version, delegate_versions)) {
        error_set(error, "cniVersion \"%s\" is not supported. Use 1.0.0", version);
        return CODE_VERSION;
    }
    bool done = *request->delegate ? carry_out_once(request, command, result, error)
                                   : carry_out(request, command, result, error);
    return done ? 0 : CODE_FAILED;
}

/* A runtime always sets CNI_COMMAND, so this is a person. */
static int introduce(const char *word)
{
    bool wants_help = text_equal(word, "--help") || text_equal(word, "-h");
    if (text_equal(word, "--version")) {
        printf("egress-canary-cni %s\n", PROJECT_VERSION);
        return 0;
    }
    fputs(help, wants_help ? stdout : stderr);
    return wants_help ? 0 : 2;
}

int main(int argc, char **argv)
{
    const char *command = getenv("CNI_COMMAND");
    struct cni_request request = {0};
    AUTO_JSON json_t *result = NULL;
    struct error error;
    if (!command)
        return introduce(argc > 1 ? argv[1] : "");
    stdio_ensure();
    signal(SIGCHLD, SIG_DFL);
    int code = serve(&request, command, &result, &error);
    if (code) {
        AUTO_FREE char *message = xformat("egress: %s", error.text);
        json_decref(result);
        result = json_pack("{ss si}", "cniVersion", "1.0.0", "code", code);
        json_put_text(result, "msg", message);
    }
    cni_request_free(&request);
    return (result && (json_dumpf(result, stdout, JSON_COMPACT) < 0 || fflush(stdout) != 0)) ||
           code;
}
