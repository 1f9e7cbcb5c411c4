#include "proxy/credential/credential.h"

#include "base/net/url.h"
#include "base/text.h"
#include "proxy/credential/aws.h"
#include "proxy/credential/decode.h"

#include <nettle/base64.h>

#define BASIC "Basic "

struct credential *credential_new(const struct credential_source *source)
{
    if (!source->header)
        return NULL;
    struct credential *credential = xalloc(sizeof *credential);
    if (source->secret)
        credential_renew(credential, source, source->secret, 0);
    return credential_hold(credential);
}

struct credential *credential_hold(struct credential *credential)
{
    if (credential)
        credential->holders++;
    return credential;
}

void credential_release(struct credential **credential)
{
    if (*credential && --(*credential)->holders == 0) {
        needles_free(&(*credential)->needles);
        for (size_t i = 0; i < CREDENTIAL_SECRETS; i++)
            memory_forget((*credential)->secrets[i]);
        memory_forget((*credential)->failure);
        memory_forget(*credential);
    }
    *credential = NULL;
}

/* RFC 7617. On the heap. */
static char *encode_login(const char *user, const char *password)
{
    AUTO_FREE char *login = xformat("%s:%s", user, password);
    char *encoded = xalloc(BASE64_ENCODE_RAW_LENGTH(strlen(login)) + 1);
    base64_encode_raw(encoded, strlen(login), (const uint8_t *)login);
    return encoded;
}

static void add_needles(struct needles *needles, const struct credential_source *source,
                        const char *secret)
{
    AUTO_FREE char *login = source->basic ? encode_login(source->basic, secret) : NULL;
    needles_add(needles, source->prefix, secret);
    if (login)
        needles_add_whole(needles, login);
}

void credential_renew(struct credential *credential, const struct credential_source *source,
                      const char *secret, int64_t expires)
{
    char **secrets = credential->secrets;
    credential->expires = expires;
    text_replace(&credential->failure, NULL);
    if (secrets[0] && text_equal(secrets[0], secret))
        return;
    memory_forget(secrets[CREDENTIAL_SECRETS - 1]);
    memmove(secrets + 1, secrets, (CREDENTIAL_SECRETS - 1) * sizeof *secrets);
    secrets[0] = xstrdup(secret);
    needles_free(&credential->needles);
    for (size_t i = 0; i < CREDENTIAL_SECRETS && secrets[i]; i++)
        add_needles(&credential->needles, source, secrets[i]);
}

const char *credential_fault(const struct credential *credential)
{
    if (credential->secrets[0] && (!credential->expires || clock_boot_ms() < credential->expires))
        return NULL;
    return credential->failure ? credential->failure : "its ttl is over, and no new one has come";
}

/* Whatever the workload has put there is left out. */
static void put_in_query(struct head *request, const char *name, const char *secret)
{
    AUTO_BUFFER struct buffer path = {0};
    AUTO_FREE char *escaped = url_escape(secret, "-._~");
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    size_t length = strcspn(request->path, "?");
    const char *rest = request->path + length + (request->path[length] != '\0');
    buffer_format(&path, "%.*s?%s=%s", (int)length, request->path, name, escaped);
    for (const char *pair = rest; query_next(&rest, &key, &value); pair = rest)
        if (!text_equal(key, name))
            buffer_format(&path, "%c%.*s", pair[-1] == ';' ? ';' : '&', (int)strcspn(pair, "&;"),
                          pair);
    text_replace(&request->path, xstrdup(buffer_text(&path)));
}

/* Nowhere else, since a server might store or publish what it takes for a name. */
char *credential_put_in_path(const char *path, const char *start, const char *secret)
{
    if (!text_starts(path, start))
        return xstrdup(path);
    AUTO_FREE char *escaped = url_escape(secret, "-._~:");
    const char *rest = path + strlen(start);
    return xformat("%s%s%s", start, escaped, rest + strcspn(rest, "/?"));
}

static void put_in_header(struct head *request, const struct credential_source *source,
                          const char *secret)
{
    AUTO_FREE char *login = source->basic ? encode_login(source->basic, secret) : NULL;
    AUTO_FREE char *value = login ? xformat(BASIC "%s", login)
                                  : xformat("%s%s", source->prefix ? source->prefix : "", secret);
    fields_set(&request->fields, source->header, value);
}

void credential_sign(const struct credential *credential, const struct credential_source *source,
                     struct head *request, const struct buffer *body)
{
    const char *secret = credential->secrets[0];
    if (source->aws_service)
        aws_sign(source, secret, request, body);
    else if (source->query)
        put_in_query(request, source->query, secret);
    else if (source->path)
        text_replace(&request->path, credential_put_in_path(request->path, source->path, secret));
    else
        put_in_header(request, source, secret);
}

bool credential_is_placeholder(const struct credential_source *source, const char *value)
{
    AUTO_BUFFER struct buffer login = {0};
    if (strncasecmp(value, BASIC, strlen(BASIC)) == 0)
        decode(DECODE_BASE64, (const uint8_t *)value + strlen(BASIC), strlen(value) - strlen(BASIC),
               &login, NULL);
    return strstr(value, credential_placeholder(source)) ||
           strstr(buffer_text(&login), credential_placeholder(source));
}

bool credential_is_known_to(const struct credential *credential, const struct credential *earlier)
{
    return earlier && earlier->secrets[0] && credential->secrets[0] &&
           text_equal(credential->secrets[0], earlier->secrets[0]);
}
