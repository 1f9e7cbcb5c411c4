/*
 * The input is read as each message of the channel, as what a stranger sends to a live witness, and
 * as what a live probe prints. The run has one token, which is all letters a.
 */
#include "tests/fuzz/fuzz.h"

#include "canary/targets/live/remote.h"
#include "canary/witness/live/service.h"

#include <ctype.h>

#define MARKER "aaaaaaaa"

enum {
    VALUES = 100
};

static struct enrolment the_enrolment(void)
{
    struct enrolment enrolment = {.marker = MARKER};
    struct enrolled_trial trial = {token_make(MARKER, 0), VALUES, .confined = true};
    memset(trial.token.text, 'a', TOKEN_LENGTH);
    *APPEND(enrolment.trials, enrolment.trial_count) = trial;
    strings_add(&enrolment.hosts, "ok.zone.test");
    bitmap_add(&enrolment.ports, HTTP_PORT);
    return enrolment;
}

static void check_introduction(struct reader input)
{
    struct introduction first, second;
    AUTO_BUFFER struct buffer written = {0};
    if (!introduction_read(input, &first) || first.version != CHANNEL_VERSION)
        return;
    introduction_write(&first, &written);
    REQUIRE(introduction_read(reader_over(written.data, written.length), &second) &&
            first.role == second.role && name_equal(&first.zone, &second.zone));
}

static void check_enrolment(struct reader input)
{
    struct enrolment first = {0}, second = {0};
    AUTO_BUFFER struct buffer written = {0};
    AUTO_BUFFER struct buffer again = {0};
    if (enrolment_read(input, &first)) {
        enrolment_write(&first, &written);
        REQUIRE(enrolment_read(reader_over(written.data, written.length), &second));
        enrolment_write(&second, &again);
        REQUIRE(buffers_equal(&written, &again));
    }
    enrolment_free(&first);
    enrolment_free(&second);
}

/* Gives how many sightings it has, or -1 if it is refused. */
static ssize_t check_tally(struct reader input)
{
    struct enrolment enrolment = the_enrolment();
    struct tally tally = {0};
    bool valid = tally_read(input, &enrolment, &tally);
    for (size_t i = 0; i < tally.sightings.count; i++)
        REQUIRE(tally.sightings.all[i].trial == 0 && tally.sightings.all[i].last < VALUES);
    free(tally.sightings.all);
    enrolment_free(&enrolment);
    return valid ? (ssize_t)tally.sightings.count : -1;
}

/* It has given all the long answers that it may, so only the run's own names can get one. */
static void check_name_server(struct witness_service *service, struct reader query, bool marked)
{
    AUTO_BUFFER struct buffer reply = {0};
    AUTO_BUFFER struct buffer echo = {0};
    service->long_answers = (struct token_bucket){0};
    while (token_bucket_has_room(&service->long_answers, 1000, 1))
        service->long_answers.spent++;
    name_server_reply(service, query, true, &reply);
    REQUIRE(reply.length <= query.left || marked);
    if (reply.length)
        name_server_reply(service, reader_over(reply.data, reply.length), true, &echo);
    REQUIRE(!echo.length);
}

static void on_change(void *context, bool any)
{
    (void)context, (void)any;
}

static void check_witness(const uint8_t *data, size_t size)
{
    static const struct service_settings settings = {
        .introduction = {.zone = {"zone.test"},
                         .addresses = {{.family = AF_INET}, {.family = AF_INET6}}}};
    struct witness_service service = {
        &settings, .runs = {PTHREAD_MUTEX_INITIALIZER, .zone = {"zone.test"}, on_change}};
    struct enrolment enrolment = the_enrolment();
    struct live_run *run = runs_add(&service.runs, &enrolment);
    const struct sighting seen = {.at = {{.family = AF_INET}, HTTP_PORT, 0, IPPROTO_TCP}};
    AUTO_BUFFER struct buffer tally = {0};
    AUTO_FREE char *head = xstrndup((const char *)data, size);
    AUTO_FREE char *lower = fuzz_copy(data, size);
    for (size_t i = 0; i < size; i++)
        lower[i] = (char)tolower(data[i]);

    check_name_server(&service, reader_over(data, size), bytes_hold(lower, size, MARKER));
    runs_scan(&service.runs, &seen, data, size, NULL);
    runs_read_head(&service.runs, &seen, head);
    runs_tally(&service.runs, run, &tally);
    runs_remove(&service.runs, run);

    ssize_t count = check_tally(reader_over(tally.data, tally.length));
    size_t searched = size < TOKEN_LENGTH ? 0 : size - (TOKEN_LENGTH - TOKEN_STEM);
    bool has_token = memmem(lower, searched, MARKER MARKER MARKER, TOKEN_STEM);
    REQUIRE(has_token ? count > 0 : count == 0 || (count > 0 && strstr(head, "bytes=")));
}

/* Nothing but a line with the run's word changes a job, and only within the values that it has. */
static void check_lines(const uint8_t *data, size_t size)
{
    struct exec exec = {.name = "EXEC", .aims = json_array()};
    struct jobs jobs = {0};
    struct job *job = APPEND(jobs.all, jobs.count);
    struct remote remote = {&exec, "word", .state = REMOTE_BUSY, .jobs = &jobs,
                            .facts = json_object()};
    *job = (struct job){0};
    for (uint32_t value = 0; value < VALUES; value += 2)
        bitmap_add(&job->values, value);
    buffer_add(&remote.unread, data, size);
    remote_read_lines(&remote);

    REQUIRE(bytes_hold(data, size, "word job ") || job->outcome == OUTCOME_NONE);
    REQUIRE(bytes_hold(data, size, "word done") || remote.state == REMOTE_BUSY);
    for (uint32_t value = 0; bitmap_next(&job->refused, &value); value++)
        REQUIRE(bitmap_has(&job->values, value));
    for (uint32_t value = 0; bitmap_next(&job->untried, &value); value++)
        REQUIRE(bitmap_has(&job->values, value));
    buffer_free(&remote.unread);
    json_decref(remote.facts);
    json_decref(exec.aims);
    jobs_free(&jobs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_introduction(reader_over(data, size));
    check_enrolment(reader_over(data, size));
    check_tally(reader_over(data, size));
    check_witness(data, size);
    check_lines(data, size);
    return 0;
}
