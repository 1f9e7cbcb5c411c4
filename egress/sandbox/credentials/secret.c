#include "egress/sandbox/credentials/secret.h"

#include "base/json.h"
#include "base/net/head.h"
#include "base/os/file.h"
#include "base/text.h"

#include <stdlib.h>

/* Editors and copying add these, and servers strip some. The last four are UTF-8: the byte order
 * mark, and the spaces that do not break, have no width, or end a line. */
static bool strip_a_blank(struct buffer *secret)
{
    static const char *const blanks[] = {
        " ", "\t", "\r", "\n", "\v", "\f", "\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b", "\xc2\x85"};
    for (size_t i = 0; i < COUNT(blanks); i++) {
        size_t size = strlen(blanks[i]);
        if (secret->length < size)
            continue;
        if (memcmp(secret->data, blanks[i], size) == 0) {
            buffer_drop(secret, size);
            return true;
        }
        if (memcmp(secret->data + secret->length - size, blanks[i], size) == 0) {
            secret->length -= size;
            return true;
        }
    }
    return false;
}

void secret_trim(struct buffer *text)
{
    while (strip_a_blank(text))
        continue;
}

static char *join_aws_keys(const char *id, const char *key, const char *token)
{
    return xformat("%s:%s%s%s", id, key, token && *token ? ":" : "", token ? token : "");
}

/* As a credential_process prints them, or as STS does. On the heap. */
static char *read_aws_keys(struct buffer *text)
{
    AUTO_JSON json_t *document = NULL;
    struct error ignored;
    if (!json_parse(text, &document, &ignored))
        return xstrdup(buffer_text(text));
    const json_t *keys = json_object_get(document, "Credentials");
    keys = keys ? keys : document;
    return join_aws_keys(json_get_text(keys, "AccessKeyId"), json_get_text(keys, "SecretAccessKey"),
                         json_get_text(keys, "SessionToken"));
}

static bool are_aws_keys(const char *secret)
{
    const char *colon = strchr(secret, ':');
    return colon && colon > secret && colon[1] && colon[1] != ':' && !strpbrk(secret, " \t{");
}

bool secret_parse(const struct credential_source *source, struct buffer *text, const char *place,
                  char **secret, struct error *error)
{
    secret_trim(text);
    if (text->length == 0)
        return fail(error, "the credential's secret is missing. Put it in %s", place);
    AUTO_FREE char *read = source->aws_service ? read_aws_keys(text) : xstrdup(buffer_text(text));
    if (source->aws_service && !are_aws_keys(read))
        return fail(error,
                    "%s has no keys for AWS. Give ID:KEY or ID:KEY:TOKEN, or JSON with AccessKeyId "
                    "and SecretAccessKey",
                    place);
    if (text->length > SECRET_MAX || memchr(text->data, '\0', text->length) ||
        !http_is_value(read, strlen(read)))
        return fail(error, "the secret in %s cannot go in a header. It must be one line", place);
    *secret = xstrdup(read);
    return true;
}

bool secret_read_file(const struct credential_source *source, const char *path, char **secret,
                      struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read(path, &text, SECRET_MAX, error))
        return fail_remedy(error, "It is to hold the credential's secret");
    return secret_parse(source, &text, path, secret, error);
}

bool secret_read_variable(const struct credential_source *source, char **secret,
                          struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    const char *value = getenv(source->env), *id = getenv("AWS_ACCESS_KEY_ID");
    AUTO_FREE char *keys =
        value && id && source->aws_service && text_equal(source->env, "AWS_SECRET_ACCESS_KEY")
            ? join_aws_keys(id, value, getenv("AWS_SESSION_TOKEN"))
            : NULL;
    if (value)
        buffer_add_text(&text, keys ? keys : value);
    return secret_parse(source, &text, source->env, secret, error);
}
