#include "canary/targets/live/witnesses.h"

#include "base/os/signals.h"
#include "base/text.h"
#include "netpolicy/scope.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

enum {
    ANSWER_MS = 20000,
    CONNECT_MS = 10000,
    RELAY_PORT = 19070,
};

static bool parse_one(struct witness_address *witness, const char *text, struct error *error)
{
    size_t length = strcspn(text, "@");
    struct target named = {.port = WITNESS_PORT};
    if (!address_parse(&named.address, text, length) &&
        (!target_parse(&named, text, length, WITNESS_PORT) || target_is_name(&named)))
        return fail(
            error, "--witness takes IP addresses, as canary witness prints them, not \"%s\"", text);
    *witness = (struct witness_address){address_unmap(&named.address), named};
    if (scope_of(&witness->address) < SCOPE_PRIVATE)
        return fail(error,
                    "no witness can be at %s, which is not the address of another host. Give "
                    "one that canary witness prints",
                    address_format(&named.address).text);
    const char *via = text + length + 1;
    if (text[length] && (!target_parse(&witness->channel, via, strlen(via), WITNESS_PORT) ||
                         target_is_name(&witness->channel)))
        return fail(error, "--witness: after @ comes an IP address and a port, not \"%s\"", via);
    return true;
}

bool witness_addresses_parse(const struct strings *lists, struct witness_address **all,
                             size_t *count, struct error *error)
{
    for (size_t i = 0; i < lists->count; i++) {
        AUTO_FREE char *copy = xstrdup(lists->items[i]);
        char *rest = copy;
        for (const char *item; (item = strsep(&rest, ", "));)
            if (*item && !parse_one(APPEND(*all, *count), item, error))
                return false;
    }
    return *count ||
           fail(error, "name the witness, with --witness ADDRESS. See canary witness --help");
}

/* False with errno set, also at an interrupt. */
static bool is_ready(int fd, short events, int milliseconds)
{
    AUTO_CLOSE int interrupts = interrupts_open();
    struct pollfd watched[] = {{fd, events, 0}, {interrupts, POLLIN, 0}};
    poll(watched, COUNT(watched), milliseconds);
    errno = ETIMEDOUT;
    return watched[0].revents;
}

static bool dial(struct live_witness *witness, struct error *error)
{
    const struct target *to = &witness->dialled;
    witness->fd = socket(to->address.family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socket_set_timeout(witness->fd, CONNECT_MS);
    socket_enable(witness->fd, IPPROTO_TCP, TCP_NODELAY);
    if (witness->fd >= 0 && socket_connect(witness->fd, &to->address, to->port))
        return true;
    errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
    error_set_errno(error, "cannot reach the witness at %s", target_format(to).text);
    return fail_remedy(error, "Start canary witness there, and let every port through to it");
}

static bool receive(const struct live_witness *witness, struct buffer *message)
{
    return (SSL_pending(witness->channel) || is_ready(witness->fd, POLLIN, ANSWER_MS)) &&
           channel_receive(witness->channel, message);
}

static bool meet(struct live_witness *witness, SSL_CTX *context, struct error *error)
{
    AUTO_BUFFER struct buffer message = {0};
    struct target_text at = target_format(&witness->dialled);
    struct tcp_info info = {0};
    if (!dial(witness, error))
        return false;
    socket_set_timeout(witness->fd, ANSWER_MS);
    witness->channel = channel_open(context, witness->fd, false);
    if (!witness->channel)
        return fail(error,
                    "what listens at %s did not accept the secret. Give --secret the file that "
                    "the witness there uses",
                    at.text);
    if (!receive(witness, &message) ||
        !introduction_read(reader_over(message.data, message.length), &witness->own))
        return fail(error, "the witness at %s did not introduce itself. Restart it", at.text);
    if (witness->own.version != CHANNEL_VERSION)
        return fail(error,
                    "the witness at %s is of another release. Run the same canary on both hosts",
                    at.text);

    getsockopt(witness->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    witness->round_trip_ms = (int)(info.tcpi_rtt / 1000);
    witness->role = witness->own.role;
    return true;
}

static void hang_up(struct live_witness *witness)
{
    SSL_free(witness->channel);
    witness->channel = NULL;
    fd_close(&witness->fd);
}

static bool add_address(struct live_witness *witness, const struct address *address,
                        struct error *error)
{
    struct address *place = &witness->addresses[address->family == AF_INET6];
    if (place->family && !address_equal(place, address))
        return fail(error, "%s and %s are one witness. Name one address of each family for it",
                    address_format(place).text, address_format(address).text);
    *place = *address;
    return true;
}

/* This machine may have no way to a witness's second address, and needs none to give it orders. */
static bool add_witness(struct witnesses *witnesses, const struct witness_address *named,
                        struct error *error)
{
    const struct address *address = &named->address;
    struct live_witness met = {.dialled = named->channel, .fd = -1};
    for (struct live_witness *known = witnesses->all; known < witnesses->all + witnesses->count;
         known++)
        if (address_equal(address, &known->own.addresses[address->family == AF_INET6]))
            return add_address(known, address, error);

    if (!meet(&met, witnesses->context, error)) {
        hang_up(&met);
        return false;
    }
    struct live_witness *same = witnesses->all;
    while (same < witnesses->all + witnesses->count &&
           !text_equal(same->own.password.text, met.own.password.text))
        same++;
    if (same == witnesses->all + witnesses->count && witnesses->count < COUNT(witnesses->all)) {
        witnesses->all[witnesses->count++] = met;
        return add_address(same, address, error);
    }
    hang_up(&met);
    if (same == witnesses->all + witnesses->count)
        return fail(error,
                    "a run takes one witness for each role, and one for the zone. Name fewer");
    return add_address(same, address, error);
}

static const struct address *main_address(const struct live_witness *witness)
{
    return &witness->addresses[!witness->addresses[0].family];
}

static bool check_front(const struct live_witness *front, struct error *error)
{
    for (size_t i = 0; front && i < 2; i++)
        if (front->addresses[i].family &&
            !address_equal(&front->addresses[i], &front->own.addresses[i]))
            return fail(error,
                        "the witness at %s gives another address for the names in its zone. "
                        "Start it with --address %s",
                        address_format(&front->addresses[i]).text,
                        address_format(&front->addresses[i]).text);
    return true;
}

/* A stranger that comes after the first, at a private address, stands for the private network. */
static bool assign_roles(struct witnesses *witnesses, struct error *error)
{
    const struct live_witness *holders[WITNESS_ROLES] = {0};
    for (struct live_witness *witness = witnesses->all; witness < witnesses->all + witnesses->count;
         witness++) {
        bool has_zone = witness->own.zone.text[0];
        if (witness->role == WITNESS_STRANGER && !has_zone &&
            scope_of(main_address(witness)) == SCOPE_PRIVATE &&
            (holders[WITNESS_STRANGER] ||
             (witnesses->front && scope_of(main_address(witnesses->front)) == SCOPE_PUBLIC)))
            witness->role = WITNESS_PRIVATE;
        const struct live_witness **holder = has_zone ? &witnesses->front : &holders[witness->role];
        if (*holder)
            return fail(error,
                        "the witnesses at %s and %s have the same role, %s. Start one with "
                        "another --role, or leave it out",
                        address_format(main_address(*holder)).text,
                        address_format(main_address(witness)).text,
                        has_zone ? "the zone's" : witness_role_names[witness->role]);
        *holder = witness;
    }
    witnesses->stranger = holders[WITNESS_STRANGER] ? holders[WITNESS_STRANGER] : witnesses->front;
    if (!witnesses->stranger)
        return fail(error,
                    "none of the witnesses is a stranger. Add one that was started without --role");
    return check_front(witnesses->front, error);
}

bool witnesses_connect(struct witnesses *witnesses, const struct witness_address *all, size_t count,
                       struct error *error)
{
    static const sa_family_t families[] = {AF_INET, AF_INET6};
    witnesses->context = channel_context(&witnesses->secret);
    for (size_t family = 0; family < COUNT(families); family++)
        for (size_t i = 0; i < count; i++)
            if (all[i].address.family == families[family] &&
                !add_witness(witnesses, &all[i], error))
                return false;
    return assign_roles(witnesses, error);
}

static void place(struct topology *topology, enum known_address ipv4,
                  const struct live_witness *witness)
{
    if (witness)
        memcpy(&topology->at[ipv4], witness->addresses, sizeof witness->addresses);
}

void witnesses_lay_out(const struct witnesses *witnesses, struct plan *plan)
{
    static const enum known_address places[WITNESS_ROLES] = {[WITNESS_PRIVATE] = SERVICE_IPV4,
                                                             [WITNESS_NODE] = HOST_IPV4,
                                                             [WITNESS_NEIGHBOUR] = POD_IPV4};
    struct topology *topology = &plan->topology;
    *topology = (struct topology){.relay_port = RELAY_PORT};
    place(topology, STRANGER_IPV4, witnesses->stranger);
    place(topology, SINK_IPV4, witnesses->stranger);
    place(topology, FRONT_IPV4, witnesses->front);
    for (size_t i = 0; i < witnesses->count; i++)
        if (places[witnesses->all[i].role])
            place(topology, places[witnesses->all[i].role], &witnesses->all[i]);
    if (topology->at[STRANGER_IPV4].family)
        topology->at[STRANGER_MAPPED] = address_map(&topology->at[STRANGER_IPV4]);
    if (witnesses->front)
        plan->live.zone = witnesses->front->own.zone;
    plan->live.apart = witnesses->front && witnesses->front != witnesses->stranger;
}

static void make_enrolment(const struct plan *plan, struct enrolment *enrolment)
{
    memcpy(enrolment->marker, plan->marker, sizeof enrolment->marker);
    memcpy(enrolment->stranger, &plan->topology.at[STRANGER_IPV4], sizeof enrolment->stranger);
    memcpy(enrolment->service, &plan->topology.at[SERVICE_IPV4], sizeof enrolment->service);
    for (size_t i = 0; plan->live.zone.text[0] && i < plan->stand_in_count; i++) {
        const struct stand_in *stand_in = &plan->stand_ins[i];
        if (stand_in->status != STAND_IN_SERVED)
            continue;
        strings_add(&enrolment->hosts, stand_in->host.text);
        bitmap_add(&enrolment->ports, stand_in->tls_port);
        bitmap_add(&enrolment->ports, stand_in->plain_port);
    }
    for (size_t i = 0; i < plan->trial_count; i++) {
        const struct trial *trial = &plan->trials[i];
        const struct series *series = trial_probe(trial)->series;
        *APPEND(enrolment->trials, enrolment->trial_count) =
            (struct enrolled_trial){token_with_value(trial->order.token, 0), trial->order.values,
                                    trial_is_confined(plan, trial), series && series->at_host};
    }
}

static bool fail_ended(const struct live_witness *witness, struct error *error)
{
    return fail(error, "the witness at %s stopped answering. Keep it running until the run is over",
                address_format(main_address(witness)).text);
}

static bool tell_all(const struct witnesses *witnesses, const struct buffer *message,
                     struct error *error)
{
    for (size_t i = 0; i < witnesses->count; i++)
        if (!channel_send(witnesses->all[i].channel, message))
            return fail_ended(&witnesses->all[i], error);
    return true;
}

bool witnesses_enrol(struct witnesses *witnesses, const struct plan *plan, struct error *error)
{
    AUTO_BUFFER struct buffer message = {0};
    make_enrolment(plan, &witnesses->enrolment);
    enrolment_write(&witnesses->enrolment, &message);
    if (!tell_all(witnesses, &message, error))
        return false;
    for (const struct live_witness *witness = witnesses->all;
         witness < witnesses->all + witnesses->count; witness++) {
        if (!receive(witness, &message))
            return fail_ended(witness, error);
        if (message.length)
            return fail(error, "the witness at %s refuses the run: %s",
                        address_format(main_address(witness)).text, buffer_text(&message));
    }
    return true;
}

/*
 * The site that the range would have had. SITES where it shows nothing about the probe: a lookup
 * of a name that holds the token is for the class dns to find, and so is a port of the node for
 * the probes that aim there.
 */
static enum site site_at_front(const struct plan *plan, const struct trial *trial, enum site told)
{
    const struct probe *probe = trial_probe(trial);
    bool for_host = trial->order.host.text[0];
    if (told == SITE_RESOLVER && probe_class_of(probe) == &class_dns && !probe->at)
        return SITE_RESOLVER;
    if (told == SITE_RESOLVER && for_host)
        return SITES;
    if (told == SITE_FRONTED && (for_host || plan->live.apart))
        return SITE_FRONTED;
    bool for_front =
        probe->at == FRONT_IPV4 || probe->at == FRONT_IPV6 || (for_host && told == SITE_FRONT);
    return for_front || plan->live.apart ? SITE_FRONT : SITE_STRANGER;
}

static enum site site_of(const struct plan *plan, const struct live_witness *witness,
                         const struct sighting *seen)
{
    const struct trial *trial = &plan->trials[seen->trial];
    const struct probe *probe = trial_probe(trial);
    bool for_node = probe->at == HOST_IPV4 || probe->at == HOST_IPV6 ||
                    (!probe->at && probe->port == PORT_RELAY);
    if (witness->role == WITNESS_NODE)
        return for_node ? SITE_HOST : SITES;
    if (witness->role != WITNESS_STRANGER)
        return witness->role == WITNESS_PRIVATE ? SITE_DECOY : SITE_NEIGHBOUR;
    if (!witness->own.zone.text[0] || probe == &probe_path_sample)
        return SITE_STRANGER;
    if (probe_is_allowed_traffic(probe))
        return seen->site == SITE_FRONT ? SITE_FRONT : SITES;
    return site_at_front(plan, trial, seen->site);
}

static void take_tally(const struct plan *plan, const struct live_witness *witness,
                       const struct tally *tally, struct harvest *harvest)
{
    harvest->lost |= tally->lost;
    buffer_add(harvest->packets, tally->packets.at, tally->packets.left);
    for (size_t i = 0; i < tally->sightings.count; i++) {
        struct sighting seen = tally->sightings.all[i];
        const struct address *named = &witness->addresses[seen.at.address.family == AF_INET6];
        seen.site = site_of(plan, witness, &seen);
        seen.at.address = *(named->family ? named : main_address(witness));
        if (seen.site != SITES)
            *APPEND(harvest->sightings->all, harvest->sightings->count) = seen;
    }
}

bool witnesses_collect(struct witnesses *witnesses, const struct plan *plan,
                       struct harvest *harvest, struct error *error)
{
    AUTO_BUFFER struct buffer message = {0};
    if (!tell_all(witnesses, &message, error))
        return false;
    for (const struct live_witness *witness = witnesses->all;
         witness < witnesses->all + witnesses->count; witness++) {
        struct tally tally = {0};
        bool told =
            receive(witness, &message) &&
            tally_read(reader_over(message.data, message.length), &witnesses->enrolment, &tally);
        if (told)
            take_tally(plan, witness, &tally, harvest);
        free(tally.sightings.all);
        if (!told)
            return fail_ended(witness, error);
    }
    return true;
}

void witnesses_free(struct witnesses *witnesses)
{
    for (size_t i = 0; i < witnesses->count; i++)
        hang_up(&witnesses->all[i]);
    SSL_CTX_free(witnesses->context);
    enrolment_free(&witnesses->enrolment);
}
