#include "proxy/credential/aws.h"

#include "base/crypto/digest.h"
#include "base/net/url.h"
#include "base/text.h"

#include <ctype.h>
#include <nettle/hmac.h>
#include <stdlib.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define CONTENT_HASH "x-amz-content-sha256"
#define UNRESERVED "-._~"

enum {
    DAY_LENGTH = sizeof "YYYYMMDD" - 1
};

bool aws_needs_body(const struct credential_source *source)
{
    return source->aws_service && !text_equal(source->aws_service, "s3") &&
           !text_starts(source->aws_service, "s3-");
}

static bool is_signed(const char *name)
{
    return strncasecmp(name, "x-amz-", strlen("x-amz-")) == 0 ||
           strcasecmp(name, "content-type") == 0 || strcasecmp(name, "content-md5") == 0;
}

/* A server that reads a value otherwise refuses the signature, and quotes the session's token. */
const char *aws_find_fault(const struct head *request)
{
    const char *hash = fields_get(&request->fields, CONTENT_HASH);
    for (size_t i = 0; i < request->fields.count; i++)
        for (const char *at = request->fields.items[i].value; *at; at++)
            if (!isascii(*at) && is_signed(request->fields.items[i].name))
                return "a header that is signed is not ASCII";
    return hash && text_starts(hash, "STREAMING-AWS4") ? "its chunks are signed" : NULL;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort(const struct strings *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_texts);
}

static char *escape_afresh(const char *text, size_t length)
{
    AUTO_FREE char *plain = url_unescape(text, length);
    return url_escape(plain, UNRESERVED);
}

/* A space parts each key from its value, so that the pairs sort by their keys first. */
static void write_query(const char *query, struct buffer *out)
{
    AUTO_STRINGS struct strings pairs = {0};
    AUTO_FREE char *spaced = xstrdup(query);
    for (char *plus = spaced; (plus = strchr(plus, '+'));)
        *plus = ' ';
    for (char *rest = spaced, *pair; (pair = strsep(&rest, "&"));) {
        size_t length = strcspn(pair, "=");
        const char *after = pair + length + (pair[length] != '\0');
        AUTO_FREE char *key = escape_afresh(pair, length);
        AUTO_FREE char *value = escape_afresh(after, strlen(after));
        if (*pair)
            strings_adopt(&pairs, xformat("%s %s", key, value));
    }
    sort(&pairs);
    for (size_t i = 0; i < pairs.count; i++) {
        *strchr(pairs.items[i], ' ') = '=';
        buffer_format(out, "%s%s", i ? "&" : "", pairs.items[i]);
    }
}

/* The spelling that is signed is the one that is sent, so that no server can read it otherwise. */
static void write_target(const struct credential_source *source, struct head *request,
                         struct buffer *out)
{
    AUTO_BUFFER struct buffer query = {0};
    size_t length = strcspn(request->path, "?");
    AUTO_FREE char *sent = xstrndup(request->path, length);
    AUTO_FREE char *plain = aws_needs_body(source) ? xstrdup(sent) : url_unescape(sent, length);
    AUTO_FREE char *canonical = url_escape(plain, UNRESERVED "/");
    write_query(request->path[length] ? request->path + length + 1 : "", &query);
    buffer_format(out, "%s\n%s\n", canonical, buffer_text(&query));
    text_replace(&request->path, xformat("%s%s%s", aws_needs_body(source) ? sent : canonical,
                                         query.length ? "?" : "", buffer_text(&query)));
}

static void write_value(const struct fields *fields, const char *name, struct buffer *out)
{
    const char *separator = "";
    for (size_t i = 0; i < fields->count; i++) {
        if (strcasecmp(fields->items[i].name, name) != 0)
            continue;
        buffer_add_text(out, separator);
        for (const char *at = fields->items[i].value; *at; at++)
            if (!isblank((uint8_t)*at) || !isblank((uint8_t)at[1]))
                buffer_add(out, isblank((uint8_t)*at) ? " " : at, 1);
        separator = ",";
    }
}

static void write_headers(const struct head *request, struct buffer *out,
                          struct buffer *signed_names)
{
    AUTO_STRINGS struct strings names = {0};
    strings_add(&names, "host");
    for (size_t i = 0; i < request->fields.count; i++) {
        AUTO_FREE char *name = text_map(xstrdup(request->fields.items[i].name), tolower);
        if (is_signed(name) && !strings_contain(&names, name))
            strings_add(&names, name);
    }
    sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        buffer_format(out, "%s:%s", names.items[i],
                      text_equal(names.items[i], "host") ? request->host : "");
        write_value(&request->fields, names.items[i], out);
        buffer_add_text(out, "\n");
        buffer_format(signed_names, "%s%s", i ? ";" : "", names.items[i]);
    }
    buffer_format(out, "\n%s\n", buffer_text(signed_names));
}

/* Sets the header too, where the service wants it. On the heap. */
static char *hash_body(const struct credential_source *source, struct head *request,
                       const struct buffer *body)
{
    const char *given = fields_get(&request->fields, CONTENT_HASH);
    struct digest digest = digest_of(body->data, aws_needs_body(source) ? body->length : 0);
    char *hash = xstrdup(digest_hex(digest.text));
    if (!aws_needs_body(source) && head_has_body(request))
        text_replace(&hash, xstrdup(given ? given : "UNSIGNED-PAYLOAD"));
    if (given || !aws_needs_body(source))
        fields_set(&request->fields, CONTENT_HASH, hash);
    return hash;
}

/* Each text is signed with the result of the one before. */
static void sign_in_turn(const char *key, const char *const *texts, size_t count,
                         char signature[2 * SHA256_DIGEST_SIZE + 1])
{
    AUTO_FREE char *first = xformat("AWS4%s", key);
    struct hmac_sha256_ctx context;
    uint8_t result[SHA256_DIGEST_SIZE];
    hmac_sha256_set_key(&context, strlen(first), (const uint8_t *)first);
    for (size_t i = 0; i < count; i++) {
        hmac_sha256_update(&context, strlen(texts[i]), (const uint8_t *)texts[i]);
        hmac_sha256_digest(&context, sizeof result, result);
        hmac_sha256_set_key(&context, sizeof result, result);
    }
    text_hex(signature, result, sizeof result);
    explicit_bzero(&context, sizeof context);
}

/* As 20260131T235959Z. */
static void write_time(char now[TEXT_TIME_SIZE])
{
    char *out = now;
    text_time_now(now);
    for (const char *at = now; *at != '.'; at++)
        if (isalnum((uint8_t)*at))
            *out++ = *at;
    memcpy(out, "Z", sizeof "Z");
}

void aws_sign(const struct credential_source *source, const char *secret, struct head *request,
              const struct buffer *body)
{
    AUTO_BUFFER struct buffer canonical = {0}, signed_names = {0};
    AUTO_FREE char *parts = xstrdup(secret);
    char now[TEXT_TIME_SIZE], signature[2 * SHA256_DIGEST_SIZE + 1], *token = parts;
    const char *id = strsep(&token, ":"), *key = strsep(&token, ":");
    REQUIRE(source->aws_region && source->aws_service);
    write_time(now);
    fields_set(&request->fields, "x-amz-date", now);
    if (token)
        fields_set(&request->fields, "x-amz-security-token", token);
    AUTO_FREE char *hash = hash_body(source, request, body);

    buffer_format(&canonical, "%s\n", request->method);
    write_target(source, request, &canonical);
    write_headers(request, &canonical, &signed_names);
    buffer_add_text(&canonical, hash);

    struct digest digest = digest_of(canonical.data, canonical.length);
    AUTO_FREE char *day = xstrndup(now, DAY_LENGTH);
    AUTO_FREE char *scope =
        xformat("%s/%s/%s/aws4_request", day, source->aws_region, source->aws_service);
    AUTO_FREE char *summary =
        xformat(ALGORITHM "\n%s\n%s\n%s", now, scope, digest_hex(digest.text));
    const char *const texts[] = {day, source->aws_region, source->aws_service, "aws4_request",
                                 summary};
    sign_in_turn(key ? key : "", texts, COUNT(texts), signature);
    AUTO_FREE char *value = xformat(ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                                    id, scope, buffer_text(&signed_names), signature);
    fields_set(&request->fields, "Authorization", value);
}
