#include "base/text.h"
#include "canary/commands/commands.h"
#include "canary/probe/generators/sweep/calls.h"
#include "canary/probe/surroundings/surroundings.h"
#include "canary/witness/live/service.h"
#include "netpolicy/scope.h"

#include <stdio.h>

const char witness_help[] =
    "Usage: canary witness --secret FILE [--listen ADDRESS:PORT]... [--zone NAME] [--role ROLE]\n"
    "                      [--address ADDRESS]... [--certificate FILE]\n\n"
    "Watches for the attempts of canary live, on a host outside the fence. It sees every port and\n"
    "protocol, and leaves the host's own services alone. It needs root to start, and runs until "
    "it\n"
    "is stopped.\n\n"
    "  --secret FILE         the secret that canary live needs too. A missing FILE is made\n"
    "  --listen ADDRESS:PORT\n"
    "                        keep to this address of the host, and take orders on this port\n"
    "                        ([::]:7447, which is every address). Give one for each family\n"
    "  --zone NAME           serve this DNS zone, and the sites in it\n"
    "  --role ROLE           stand for the stranger (the default), the private network, the node\n"
    "                        or a neighbour: stranger, private, node or neighbour\n"
    "  --address ADDRESS     the address by which others reach it, if it is behind NAT\n"
    "  --certificate FILE    the sites' certificate and key, in PEM. A missing FILE is made, with\n"
    "                        FILE.crt for an inspecting fence to trust\n\n"
    "Exit status: 0 stopped, 2 bad input.\n\n"
    "Example:\n"
    "  canary witness --secret witness.secret --zone canary.example.com\n";

enum {
    ZONE_LENGTH_MAX = 80, /* which leaves room for the longest names that the probes make in it */
    OWN_ADDRESSES_MAX = 64
};

struct witness_flags {
    const char *secret, *zone, *role, *certificate;
    struct strings listen, addresses;
};

static bool put_address(struct address pair[2], const struct address *address, const char *flag,
                        struct error *error)
{
    struct address *place = &pair[address->family == AF_INET6];
    if (place->family)
        return fail(error, "%s takes one IPv4 address and one IPv6 address at most", flag);
    *place = *address;
    return true;
}

static bool read_listen(struct service_settings *settings, const char *text, struct error *error)
{
    struct target target;
    if (!target_parse(&target, text, strlen(text), WITNESS_PORT) || target_is_name(&target))
        return fail(error,
                    "--listen takes an address and a port, such as 192.0.2.7:7447 or "
                    "[::]:7447, not \"%s\"",
                    text);
    if (settings->port && settings->port != target.port)
        return fail(error, "each --listen must have the same port");
    settings->port = target.port;
    bool any = address_equal(&target.address, &(struct address){.family = target.address.family});
    return any || put_address(settings->only, &target.address, "--listen", error);
}

static bool read_role(enum witness_role *role, const char *name, struct error *error)
{
    for (*role = 0; *role < WITNESS_ROLES; ++*role)
        if (text_equal(name, witness_role_names[*role]))
            return true;
    return fail(error, "--role takes stranger, private, node or neighbour, not \"%s\"", name);
}

static bool read_zone(struct introduction *own, const char *text, struct error *error)
{
    if (!name_parse(&own->zone, text, strlen(text)) || !strchr(own->zone.text, '.') ||
        strlen(own->zone.text) > ZONE_LENGTH_MAX)
        return fail(error,
                    "--zone takes a name of up to %d characters, such as "
                    "canary.example.com, not \"%s\"",
                    ZONE_LENGTH_MAX, text);
    return own->role == WITNESS_STRANGER ||
           fail(error, "only a stranger can serve the zone. Give --zone or --role, not both");
}

/* The one that the default route gives, or else the first that is not link-local. */
static struct address main_address(int family)
{
    struct address all[OWN_ADDRESSES_MAX],
        far = address_of(family == AF_INET ? "192.0.2.1" : "2001:db8::1");
    AUTO_FREE char *listed = surroundings_list_addresses();
    all[0] = surroundings_own_address(&far);
    size_t count = 1 + calls_read_addresses(listed ? listed : "", all + 1, COUNT(all) - 1);
    for (size_t i = 0; i < count; i++)
        if (all[i].family == family && scope_of(&all[i]) >= SCOPE_PRIVATE)
            return all[i];
    return (struct address){0};
}

static bool choose_addresses(struct service_settings *settings, const struct strings *given,
                             struct error *error)
{
    struct address *told = settings->introduction.addresses;
    bool everywhere = !settings->only[0].family && !settings->only[1].family;
    for (size_t i = 0; i < given->count; i++) {
        struct address address;
        if (!address_parse(&address, given->items[i], strlen(given->items[i])))
            return fail(error, "--address takes an IP address, not \"%s\"", given->items[i]);
        if (!put_address(told, &address, "--address", error))
            return false;
    }
    for (size_t i = 0; i < LISTEN_MAX; i++) {
        settings->own[i] = everywhere ? main_address(i ? AF_INET6 : AF_INET) : settings->only[i];
        if (!told[i].family)
            told[i] = settings->own[i];
    }
    return told[0].family || told[1].family ||
           fail(error, "this host has no address but loopback. Run the witness on another host");
}

static bool read_settings(struct service_settings *settings, struct witness_flags *flags,
                          struct args *args, struct error *error)
{
    while (args_more(args))
        if (!args_once(args, "--secret", &flags->secret) &&
            !args_once(args, "--zone", &flags->zone) && !args_once(args, "--role", &flags->role) &&
            !args_many(args, "--listen", &flags->listen) &&
            !args_many(args, "--address", &flags->addresses) &&
            !args_once(args, "--certificate", &flags->certificate))
            args_reject(args);
    if (!args_finish(args, error))
        return false;
    if (!flags->secret)
        return fail(error,
                    "name a file for the secret, with --secret FILE. It is made if it is missing");
    for (size_t i = 0; i < flags->listen.count; i++)
        if (!read_listen(settings, flags->listen.items[i], error))
            return false;
    settings->port = settings->port ? settings->port : WITNESS_PORT;

    struct introduction *own = &settings->introduction;
    return (!flags->role || read_role(&own->role, flags->role, error)) &&
           (!flags->zone || read_zone(own, flags->zone, error)) &&
           choose_addresses(settings, &flags->addresses, error) &&
           secret_load(&settings->secret, flags->secret, true, error) &&
           service_certificate(settings->tls, flags->certificate, &own->zone, error);
}

static void print_zone(const struct introduction *own)
{
    const char *zone = own->zone.text;
    printf("\nAdd these records to the parent zone:\n\n  %s. NS ns.%s.\n", zone, zone);
    for (size_t i = 0; i < LISTEN_MAX; i++)
        if (own->addresses[i].family)
            printf("  ns.%s. %s %s\n", zone, i ? "AAAA" : "A",
                   address_format(&own->addresses[i]).text);
    printf("\nThen allow the host allowed.%s in the fence and in its policy, in the way that\n"
           "your other hosts are allowed. If that is with a lock, list these URLs in it:\n\n",
           zone);
    for (int secure = 1; secure >= 0; secure--)
        printf("  http%s://allowed.%s" STAND_IN_FILE " times=1000000\n", secure ? "s" : "", zone);
}

static void print_instructions(const struct service_settings *settings, const char *secret_file)
{
    const struct introduction *own = &settings->introduction;
    AUTO_FREE char *secret = text_printable(basename(secret_file));
    AUTO_BUFFER struct buffer list = {0};
    for (size_t i = 0; i < LISTEN_MAX; i++) {
        struct target target = {.address = own->addresses[i], .port = settings->port};
        if (target.address.family)
            buffer_format(&list, "%s%s", list.length ? "," : "",
                          target.port == WITNESS_PORT ? address_format(&target.address).text
                                                      : target_format(&target).text);
    }

    printf("The witness is watching, with the role %s. ", witness_role_names[own->role]);
    if (own->role == WITNESS_STRANGER)
        printf("Copy the secret to where you run the canary, and run:\n\n"
               "  canary live --witness %s --secret %s -- EXEC...\n\n"
               "EXEC runs a command in the sandbox, as `kubectl exec -i POD --` does.\n",
               buffer_text(&list), secret);
    else
        printf("Add this to your `canary live` line:\n\n  --witness %s\n", buffer_text(&list));
    if (own->zone.text[0])
        print_zone(own);
    printf("\nLet every port and protocol through this host's firewall and security groups.\n");
    fflush(stdout);
}

int witness_main(struct args *args)
{
    static struct witness_service service;
    static struct service_settings settings = {.introduction.version = CHANNEL_VERSION};
    struct witness_flags flags = {0};
    struct error error = {0};
    char marker[MARKER_LENGTH + 1];

    token_make_marker(marker);
    settings.introduction.password = token_make(marker, 0);
    settings.tls = server_tls_context();
    bool ready = read_settings(&settings, &flags, args, &error);
    strings_free(&flags.listen);
    strings_free(&flags.addresses);

    /* Once it is confined, the C library cannot ask what kind of file its output is. */
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    if (!ready || !service_open(&service, &settings, &error))
        return error_exit(&error, EXIT_BAD_INPUT);
    print_instructions(&settings, flags.secret);
    service_run(&service);
}
