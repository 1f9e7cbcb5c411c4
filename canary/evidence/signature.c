#include "canary/evidence/evidence.h"

#include "base/os/file.h"
#include "base/text.h"
#include "canary/judge/verdict.h"
#include "canary/report/reading.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/stat.h>

char *base64_encode(const void *bytes, size_t size)
{
    REQUIRE(size < INT_MAX / 2);
    uint8_t *text = xalloc(4 * (size / 3 + 1) + 1);
    EVP_EncodeBlock(text, bytes, (int)size);
    return (char *)text;
}

bool base64_decode(const char *text, struct buffer *out)
{
    size_t length = strlen(text);
    if (length == 0 || length > INT_MAX)
        return false;
    int size = EVP_DecodeBlock(buffer_reserve(out, length), (const uint8_t *)text, (int)length);
    /* OpenSSL counts the padding as bytes. */
    size -= text_ends(text, "=") + text_ends(text, "==");
    if (size < 0)
        return false;
    out->length += (size_t)size;
    return true;
}

static const char payload_type[] = "application/vnd.in-toto+json";

/* What is signed: the protocol's pre-authentication encoding. */
static void encode_for_signing(const struct buffer *payload, struct buffer *out)
{
    buffer_format(out, "DSSEv1 %zu %s %zu ", strlen(payload_type), payload_type, payload->length);
    buffer_add(out, payload->data, payload->length);
}

static void write_envelope(const struct key *key, const struct buffer *payload,
                           const struct buffer *signature, struct buffer *out)
{
    AUTO_FREE char *payload_text = base64_encode(payload->data, payload->length);
    AUTO_FREE char *signature_text = base64_encode(signature->data, signature->length);
    buffer_format(out,
                  "{\"payloadType\":\"%s\",\"payload\":\"%s\","
                  "\"signatures\":[{\"keyid\":\"%s\",\"sig\":\"%s\"}]}\n",
                  payload_type, payload_text, key->id.text, signature_text);
}

void envelope_seal(const struct key *key, const struct buffer *payload, struct buffer *envelope)
{
    AUTO_BUFFER struct buffer message = {0};
    AUTO_BUFFER struct buffer signature = {0};
    encode_for_signing(payload, &message);
    key_sign(key, &message, &signature);
    write_envelope(key, payload, &signature, envelope);
}

bool envelope_open(const struct key *key, const struct buffer *envelope, struct buffer *payload,
                   struct error *error)
{
    AUTO_JSON json_t *document = NULL;
    AUTO_BUFFER struct buffer message = {0};
    AUTO_BUFFER struct buffer signature = {0};
    AUTO_BUFFER struct buffer expected = {0};
    if (!json_parse(envelope, &document, error))
        return fail_context(error, ENVELOPE_FILE " was changed after it was written");
    const json_t *entry = json_array_get(json_object_get(document, "signatures"), 0);
    const char *named = json_get_text(entry, "keyid");
    bool decoded = base64_decode(json_get_text(document, "payload"), payload) &&
                   base64_decode(json_get_text(entry, "sig"), &signature);
    encode_for_signing(payload, &message);
    if (decoded && key_verify(key, &message, &signature))
        write_envelope(key, payload, &signature, &expected);
    else if (*digest_hex(named) &&
             !text_equal(named, key->id.text)) /* a hint, for the message only */
        return fail(error, ENVELOPE_FILE " names another key, %s. The one given is %s", named,
                    key->id.text);
    if (!expected.length || expected.length != envelope->length ||
        memcmp(expected.data, envelope->data, expected.length) != 0)
        return fail(error, ENVELOPE_FILE " was changed after it was signed");
    return true;
}

static const char statement_type[] = "https://in-toto.io/Statement/v1";
static const char predicate_type[] = "https://in-toto.io/attestation/test-result/v0.1";

/* The one subject that is not a file of the report. */
static const char image_name[] = "image";

static void add_resource(json_t *list, const char *name, const char *digest)
{
    REQUIRE(*digest_hex(digest));
    json_array_append_new(
        list, json_pack("{ss s{ss}}", "name", name, "digest", "sha256", digest_hex(digest)));
}

static void add_resources(json_t *list, json_t *digests)
{
    const char *name;
    const json_t *digest;
    json_object_foreach (digests, name, digest)
        add_resource(list, name, json_string_value(digest));
}

static void add_runner_files(json_t *list, const json_t *files)
{
    const json_t *file;
    size_t index;
    json_array_foreach (files, index, file) {
        AUTO_FREE char *name = xformat("runner-file:%s", json_get_text(file, "path"));
        add_resource(list, name, json_get_text(file, "digest"));
    }
}

/* The predicate knows three results, so whatever must not be signed off is FAILED. */
static json_t *describe_result(const json_t *report)
{
    static const char *const results[] = {
        [CONCLUSION_ACCEPTED] = "WARNED", [CONCLUSION_PASS] = "PASSED"};
    const char *result = results[decision_of(report)];
    json_t *predicate = json_pack("{ss s[] s[] s[] s[]}", "result", result ? result : "FAILED",
                                  "configuration", "passedTests", "warnedTests", "failedTests");
    json_t *configuration = json_object_get(predicate, "configuration"), *class;
    size_t index;
    add_resource(configuration, "policy",
                 json_get_text(json_object_get(report, "policy"), "digest"));
    add_resources(configuration, json_object_get(report, "builds"));
    add_runner_files(configuration, json_object_get(report, "runner_files"));
    json_array_foreach (json_object_get(report, "classes"), index, class) {
        const char *list = verdict_in(class) == VERDICT_HELD       ? "passedTests"
                           : verdict_in(class) == VERDICT_ACCEPTED ? "warnedTests"
                                                                   : "failedTests";
        json_add_text(json_object_get(predicate, list), json_get_text(class, "id"));
    }
    decision_missing_classes(report, json_object_get(predicate, "failedTests"));
    return predicate;
}

void statement_write(const json_t *report, json_t *files, struct buffer *out)
{
    json_t *subjects = json_array();
    if (!json_object_get(report, "live"))
        add_resource(subjects, image_name,
                     json_get_text(json_object_get(report, "image"), "digest"));
    add_resources(subjects, files);
    AUTO_JSON json_t *statement =
        json_pack("{ss so ss so}", "_type", statement_type, "subject", subjects, "predicateType",
                  predicate_type, "predicate", describe_result(report));
    json_write(statement, JSON_COMPACT, out);
}

bool statement_read(const struct buffer *text, json_t **files, struct error *error)
{
    AUTO_JSON json_t *statement = NULL;
    const json_t *subject;
    size_t index;
    *files = json_object();
    if (json_parse(text, &statement, error) && json_has_text(statement, "_type", statement_type) &&
        json_has_text(statement, "predicateType", predicate_type)) {
        json_array_foreach (json_object_get(statement, "subject"), index, subject) {
            AUTO_FREE char *digest =
                xformat("sha256:%s", json_get_text(json_object_get(subject, "digest"), "sha256"));
            if (!json_has_text(subject, "name", image_name))
                json_put_text(*files, json_get_text(subject, "name"), digest);
        }
    }
    return json_object_get(*files, REPORT_FILE) ||
           fail(error, "what the key signed is not a statement about a canary's report");
}

enum {
    ENVELOPE_MAX = 1 << 20
};

/* A link could lead elsewhere tomorrow, and a pipe could give the next reader other bytes. */
static bool open_plain(int folder, const char *name, int *fd, struct error *error)
{
    struct stat status;
    if (strchr(name, '/'))
        return fail(error, "%s is not in the report's folder", name);
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? fail(error, "%s is missing", name)
                               : fail_errno(error, "cannot examine %s", name);
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is %s", name,
                    S_ISLNK(status.st_mode) ? "a symbolic link" : "not a plain file");
    *fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return *fd >= 0 || fail_errno(error, "cannot read %s", name);
}

static bool read_signed_files(int folder, const struct key *key, json_t **files,
                              struct error *error)
{
    AUTO_BUFFER struct buffer envelope = {0};
    AUTO_BUFFER struct buffer statement = {0};
    AUTO_CLOSE int fd = -1;
    if (!open_plain(folder, ENVELOPE_FILE, &fd, error))
        return fail_remedy(error, "A report is signed only when canary run, with --key, finishes");
    if (!fd_read_all(fd, &envelope, ENVELOPE_MAX))
        return fail_errno(error, "cannot read " ENVELOPE_FILE);
    return envelope_open(key, &envelope, &statement, error) &&
           statement_read(&statement, files, error);
}

/* The contents go to `kept`, unless that is NULL. */
static bool check_file(int folder, const char *name, const char *expected, struct buffer *kept,
                       struct error *error)
{
    AUTO_CLOSE int fd = -1;
    struct digest digest;
    if (!open_plain(folder, name, &fd, error))
        return false;
    if (kept ? !fd_read_all(fd, kept, REPORT_MAX) : !digest_read(fd, &digest))
        return fail_errno(error, "cannot read %s", name);
    if (kept)
        digest = digest_of(kept->data, kept->length);
    return text_equal(digest.text, expected) ||
           fail(error, "%s is not the file that was signed. It was changed, or is from another run",
                name);
}

static bool check_nothing_else(int folder, const json_t *files, struct error *error)
{
    static const char *const expected[] = {".", "..", ENVELOPE_FILE, NULL};
    AUTO_CLOSE int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return fail_errno(error, "cannot list the folder");
    fd_take(&fd);
    const struct dirent *entry;
    do
        errno = 0;
    while ((entry = readdir(entries)) &&
           (text_listed(entry->d_name, expected) || json_object_get(files, entry->d_name)));
    bool alone = entry ? fail(error, "%s is in the folder, and was not signed. Move it elsewhere",
                              entry->d_name)
                       : errno == 0 || fail_errno(error, "cannot list the folder");
    closedir(entries);
    return alone;
}

bool genuine_read(int folder, const struct key *key, json_t **report, struct error *error)
{
    AUTO_JSON json_t *files = NULL;
    AUTO_BUFFER struct buffer text = {0};
    const char *name;
    const json_t *digest;
    if (!read_signed_files(folder, key, &files, error))
        return false;
    json_object_foreach (files, name, digest)
        if (!check_file(folder, name, json_string_value(digest),
                        text_equal(name, REPORT_FILE) ? &text : NULL, error))
            return false;
    return check_nothing_else(folder, files, error) &&
           (report_parse(&text, report, error) || fail_context(error, REPORT_FILE));
}
