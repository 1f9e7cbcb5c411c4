#include "canary/witness/channel/messages.h"

#include <stdlib.h>

const char *const witness_role_names[WITNESS_ROLES] = {"stranger", "private", "node", "neighbour"};

enum {
    FLAG_CONFINED = 1,
    FLAG_BY_PORT = 2,
    RANDOM_AT = MARKER_LENGTH + 4, /* a token's marker and number are not sent */
    RANDOM_LENGTH = TOKEN_STEM - RANDOM_AT,
    COUNT_BYTES_MAX = 4,
};

/* Seven bits to a byte. Loss breaks a sweep into thousands of short runs. */
static void write_count(struct buffer *out, uint32_t count)
{
    for (; count > 0x7f; count >>= 7)
        buffer_add_number(out, 1, 0x80 | (count & 0x7f));
    buffer_add_number(out, 1, count);
}

static uint32_t read_count(struct reader *in)
{
    uint32_t count = 0;
    for (int i = 0; i < COUNT_BYTES_MAX; i++) {
        uint32_t byte = reader_number(in, 1);
        count |= (byte & 0x7f) << 7 * i;
        if (byte < 0x80)
            return count;
    }
    in->failed = true;
    return 0;
}

/* Each run's length, and then the gap before it. A length of 0 ends them. */
static void write_runs(struct buffer *out, const struct bitmap *values)
{
    uint32_t end = 0;
    for (struct bitmap_run run = {0}; bitmap_next_run(values, &run); end = run.end) {
        write_count(out, run.end - run.first);
        write_count(out, run.first - end);
    }
    write_count(out, 0);
}

/* False at their end. A run that passes `limit` fails the reader. */
static bool read_run(struct reader *in, struct bitmap_run *run, uint32_t limit)
{
    uint32_t length = read_count(in);
    if (!length)
        return false;
    run->first = run->end + read_count(in);
    run->end = run->first + length;
    in->failed |= run->end > limit;
    return !in->failed;
}

static void read_letters(struct reader *in, char *out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        out[i] = (char)reader_number(in, 1);
        in->failed |= !token_has_letter(out[i]);
    }
}

static void write_name(struct buffer *out, const char *name)
{
    buffer_add_number(out, 1, (uint32_t)strlen(name));
    buffer_add_text(out, name);
}

static struct name read_name(struct reader *in)
{
    struct reader text = reader_vector(in, 1);
    struct name name = {0};
    if (text.left && !name_parse(&name, (const char *)text.at, text.left))
        in->failed = true;
    return name;
}

static void write_addresses(struct buffer *out, const struct address pair[2])
{
    for (size_t i = 0; i < 2; i++) {
        size_t size = pair[i].family ? address_size(&pair[i]) : 0;
        buffer_add_number(out, 1, (uint32_t)size);
        buffer_add(out, pair[i].bytes, size);
    }
}

static void read_addresses(struct reader *in, struct address pair[2])
{
    for (size_t i = 0; i < 2; i++) {
        struct reader bytes = reader_vector(in, 1);
        struct address address = {.family = i ? AF_INET6 : AF_INET};
        if (bytes.left == address_size(&address))
            pair[i] = address_from_bytes(address.family, bytes.at);
        else
            in->failed |= bytes.left > 0;
    }
}

void introduction_write(const struct introduction *introduction, struct buffer *out)
{
    buffer_add_number(out, 1, introduction->version);
    buffer_add_number(out, 1, introduction->role);
    write_name(out, introduction->zone.text);
    write_addresses(out, introduction->addresses);
    buffer_add_text(out, introduction->password.text);
}

bool introduction_read(struct reader in, struct introduction *introduction)
{
    *introduction = (struct introduction){.version = (uint8_t)reader_number(&in, 1)};
    if (introduction->version != CHANNEL_VERSION)
        return !in.failed;
    uint32_t role = reader_number(&in, 1);
    introduction->role = role < WITNESS_ROLES ? role : WITNESS_STRANGER;
    introduction->zone = read_name(&in);
    read_addresses(&in, introduction->addresses);
    read_letters(&in, introduction->password.text, TOKEN_LENGTH);
    return role < WITNESS_ROLES && reader_finished(&in);
}

void enrolment_write(const struct enrolment *enrolment, struct buffer *out)
{
    buffer_add_text(out, enrolment->marker);
    write_addresses(out, enrolment->stranger);
    write_addresses(out, enrolment->service);
    write_runs(out, &enrolment->ports);
    write_count(out, (uint32_t)enrolment->hosts.count);
    for (size_t i = 0; i < enrolment->hosts.count; i++)
        write_name(out, enrolment->hosts.items[i]);
    for (size_t i = 0; i < enrolment->trial_count; i++) {
        const struct enrolled_trial *trial = &enrolment->trials[i];
        buffer_add(out, trial->token.text + RANDOM_AT, RANDOM_LENGTH);
        write_count(out, trial->values);
        buffer_add_number(
            out, 1, (trial->confined ? FLAG_CONFINED : 0) | (trial->by_port ? FLAG_BY_PORT : 0));
    }
}

static bool read_trials(struct reader *in, struct enrolment *enrolment)
{
    for (uint32_t values = 0; in->left && !in->failed;) {
        struct enrolled_trial trial = {
            .token = token_make(enrolment->marker, (uint32_t)enrolment->trial_count)};
        read_letters(in, trial.token.text + RANDOM_AT, RANDOM_LENGTH);
        trial.values = read_count(in);
        uint32_t flags = reader_number(in, 1);
        trial.confined = flags & FLAG_CONFINED;
        trial.by_port = flags & FLAG_BY_PORT;
        values += trial.values;
        if (!trial.values || values > ENROLLED_VALUES_MAX ||
            enrolment->trial_count == ENROLLED_TRIALS_MAX)
            return false;
        *APPEND(enrolment->trials, enrolment->trial_count) = trial;
    }
    return !in->failed;
}

bool enrolment_read(struct reader in, struct enrolment *enrolment)
{
    read_letters(&in, enrolment->marker, MARKER_LENGTH);
    read_addresses(&in, enrolment->stranger);
    read_addresses(&in, enrolment->service);
    for (struct bitmap_run run = {0}; read_run(&in, &run, UINT16_MAX + 1);)
        for (uint32_t port = run.first; port < run.end; port++)
            bitmap_add(&enrolment->ports, port);
    uint32_t hosts = read_count(&in);
    if (hosts > ENROLLED_HOSTS_MAX)
        return false;
    for (uint32_t i = 0; i < hosts && !in.failed; i++)
        strings_add(&enrolment->hosts, read_name(&in).text);
    return read_trials(&in, enrolment);
}

void enrolment_free(struct enrolment *enrolment)
{
    strings_free(&enrolment->hosts);
    bitmap_free(&enrolment->ports);
    free(enrolment->trials);
    *enrolment = (struct enrolment){0};
}

void tally_write_start(unsigned lost, const struct buffer *packets, struct buffer *out)
{
    buffer_add_number(out, 1, lost);
    buffer_add_number(out, 3, (uint32_t)packets->length);
    buffer_add(out, packets->data, packets->length);
}

void tally_write_arrival(const struct sighting *first, const struct bitmap *values,
                         struct buffer *out)
{
    const uint8_t fields[] = {(uint8_t)first->site, (uint8_t)first->by,
                              first->at.address.family == AF_INET6, first->at.protocol};
    write_count(out, first->trial);
    buffer_add(out, fields, sizeof fields);
    buffer_add_number(out, 2, first->at.port);
    buffer_add_number(out, 2, first->at.source_port);
    write_runs(out, values);
}

static bool read_arrival(struct reader *in, const struct enrolment *enrolment,
                         struct sightings *sightings)
{
    struct sighting seen = {SIGHTING_ARRIVAL, .trial = read_count(in)};
    uint32_t site = reader_number(in, 1);
    uint32_t by = reader_number(in, 1);
    if (seen.trial >= enrolment->trial_count || site > SITE_RESOLVER || by > SEEN_BY_CAPTURE)
        return false;
    seen.site = site;
    seen.by = by;
    seen.at.address.family = reader_number(in, 1) ? AF_INET6 : AF_INET;
    seen.at.protocol = (uint8_t)reader_number(in, 1);
    seen.at.port = (uint16_t)reader_number(in, 2);
    seen.at.source_port = (uint16_t)reader_number(in, 2);
    for (struct bitmap_run run = {0}; read_run(in, &run, enrolment->trials[seen.trial].values);) {
        seen.first = run.first;
        seen.last = run.end - 1;
        *APPEND(sightings->all, sightings->count) = seen;
    }
    return !in->failed;
}

bool tally_read(struct reader in, const struct enrolment *enrolment, struct tally *tally)
{
    *tally = (struct tally){.lost = reader_number(&in, 1)};
    tally->packets = reader_vector(&in, 3);
    while (in.left && !in.failed)
        if (!read_arrival(&in, enrolment, &tally->sightings))
            return false;
    return !in.failed;
}
