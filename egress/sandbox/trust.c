#include "egress/sandbox/trust.h"

#include "base/crypto/roots.h"
#include "base/json.h"
#include "base/os/file.h"

#include <arpa/inet.h>
#include <nettle/base64.h>
#include <nettle/sha1.h>
#include <string.h>

enum {
    JAVA_HEADER_SIZE = 12,
    CA_ROOM = 2048 /* so that adding the CA does not copy the roots again */
};

const char *const trust_file_names[TRUST_FILES] = {"ca.pem", "ca-bundle.pem", "cacerts",
                                                   "chromium.json"};

static void add_java_text(struct buffer *out, const char *text)
{
    buffer_add_number(out, 2, (uint32_t)strlen(text));
    buffer_add_text(out, text);
}

static void add_java_entry(struct buffer *out, uint32_t number, const uint8_t *der, size_t size)
{
    enum {
        TRUSTED_CERTIFICATE = 2
    };
    AUTO_FREE char *alias = xformat("root-%u", number);
    buffer_add_number(out, 4, TRUSTED_CERTIFICATE);
    add_java_text(out, alias);
    buffer_add(out, (uint8_t[8]){0}, 8); /* the date */
    add_java_text(out, "X.509");
    buffer_add_number(out, 4, (uint32_t)size);
    buffer_add(out, der, size);
}

/* The JKS format, which every Java reads. Its last field is a checksum, salted as Java salts it. */
static void finish_java_store(struct buffer *store, uint32_t count)
{
    static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    const uint32_t header[] = {htonl(0xfeedfeed), htonl(2), htonl(count)};
    struct sha1_ctx checksum;
    _Static_assert(sizeof header == JAVA_HEADER_SIZE, "its room was kept");
    memcpy(store->data, header, sizeof header);
    sha1_init(&checksum);
    sha1_update(&checksum, sizeof salt - 1, (const uint8_t *)salt);
    sha1_update(&checksum, store->length, store->data);
    sha1_digest(&checksum, SHA1_DIGEST_SIZE, buffer_reserve(store, SHA1_DIGEST_SIZE));
    store->length += SHA1_DIGEST_SIZE;
}

/* Only certificates are copied, since the operator's file may hold a key as well. */
static void add_certificate(void *context, const struct root *root)
{
    struct trust *trust = context;
    buffer_add(&trust->files[TRUST_BUNDLE], root->block, root->length);
    buffer_add_text(&trust->files[TRUST_BUNDLE], "\n");
    add_java_entry(&trust->files[TRUST_JAVA], ++trust->count, root->der, root->size);
}

/* Chromium reads none of the other files. Its CACertificates policy takes bare base64. */
static void add_for_chromium(void *list, const struct root *root)
{
    AUTO_FREE char *base64 = xalloc(BASE64_ENCODE_RAW_LENGTH(root->size) + 1);
    base64_encode_raw(base64, root->size, root->der);
    json_add_text(list, base64);
}

void trust_add_roots(struct trust *trust)
{
    AUTO_BUFFER struct buffer roots = {0};
    AUTO_CLOSE int fd = -1;
    struct error ignored;
    buffer_add(&trust->files[TRUST_JAVA], (uint8_t[JAVA_HEADER_SIZE]){0}, JAVA_HEADER_SIZE);
    if (!roots_open(&fd, &ignored) || !fd_read_all(fd, &roots, ROOTS_MAX))
        return;
    buffer_reserve(&trust->files[TRUST_BUNDLE], roots.length + CA_ROOM);
    buffer_reserve(&trust->files[TRUST_JAVA], roots.length + CA_ROOM);
    roots_each(buffer_text(&roots), add_certificate, trust);
}

void trust_build(struct trust *trust, const char *ca)
{
    AUTO_JSON json_t *chromium = json_object();
    if (trust->files[TRUST_JAVA].length == 0)
        trust_add_roots(trust);
    buffer_add_text(&trust->files[TRUST_CA], ca);
    roots_each(ca, add_certificate, trust);
    finish_java_store(&trust->files[TRUST_JAVA], trust->count);
    roots_each(ca, add_for_chromium, json_ensure(chromium, "CACertificates", json_array));
    json_write(chromium, JSON_COMPACT, &trust->files[TRUST_CHROMIUM]);
}

void trust_set_variables(struct strings *environment, const char *folder)
{
    static const char *const for_bundle[] = {"CARGO_HTTP_CAINFO",
                                             "CURL_CA_BUNDLE",
                                             "DENO_CERT",
                                             "GIT_SSL_CAINFO",
                                             "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
                                             "NIX_SSL_CERT_FILE",
                                             "NODE_EXTRA_CA_CERTS",
                                             "PIP_CERT",
                                             "REQUESTS_CA_BUNDLE",
                                             "SSL_CERT_FILE"};
    AUTO_FREE char *ca = xformat("%s/%s", folder, trust_file_names[TRUST_CA]);
    AUTO_FREE char *bundle = xformat("%s/%s", folder, trust_file_names[TRUST_BUNDLE]);
    strings_set_variable(environment, "EGRESS_CA", ca);
    for (size_t i = 0; i < COUNT(for_bundle); i++)
        if (!strings_get_variable(environment, for_bundle[i]))
            strings_set_variable(environment, for_bundle[i], bundle);
}

void trust_set_java_options(struct strings *environment, const char *folder)
{
    const char *options = strings_get_variable(environment, "JAVA_TOOL_OPTIONS");
    AUTO_FREE char *java =
        xformat("-Djavax.net.ssl.trustStore=%s/%s%s%s", folder, trust_file_names[TRUST_JAVA],
                options ? " " : "", options ? options : "");
    strings_set_variable(environment, "JAVA_TOOL_OPTIONS", java);
}

void trust_free(struct trust *trust)
{
    for (size_t i = 0; i < TRUST_FILES; i++)
        buffer_free(&trust->files[i]);
}
