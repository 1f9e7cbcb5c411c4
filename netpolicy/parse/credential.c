/* A rule's `credential`. */
#include "netpolicy/parse/parse.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    TTL_MAX_SECONDS = 20 * 86400
};

static bool read_env(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->env = xstrdup(text);
    /* The value is not quoted, because people put the secret itself here by mistake. */
    return text_made_of(text, "_") ||
           fail(error, "env takes the name of a variable, such as API_KEY, with no $");
}

static bool read_file(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->file = xstrdup(text);
    return (*text && *text != '~' && !strstr(text, "../")) ||
           fail(error, "file takes a path with no ~ or .. in it. Write it in full");
}

static bool read_header(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->header = xstrdup(text);
    return (text_made_of(text, "-_") && !header_is_framing(text)) ||
           fail(error, "header takes the name of a header that carries a credential, such as "
                       "Authorization");
}

static bool read_prefix(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->prefix = xstrdup(text);
    return !*text || text_made_of(text, " -_=:.") ||
           fail(error, "prefix takes plain text, such as \"Bearer \"");
}

/* Whether the prefix is the name of a scheme, which a space must part from the secret. */
static bool lacks_space(const struct node *prefix, const char *header)
{
    static const char lower[] = "abcdefghijklmnopqrstuvwxyz";
    const char *text = prefix->text;
    if (!text_made_of(text, "-_") || !isalnum((uint8_t)text[strlen(text) - 1]))
        return false;
    if (strcasecmp(text, "bearer") == 0 || strcasecmp(text, "basic") == 0)
        return true;
    if (strcasecmp(header, "authorization") == 0)
        return !prefix->quoted || strcasecmp(text, "token") == 0;
    if (prefix->quoted)
        return false;
    bool word = isupper((uint8_t)text[0]) && strspn(text + 1, lower) > 0;
    return word || text_equal(text, "token");
}

static bool read_words(struct strings *words, const struct node *value, const char *key,
                       struct error *error)
{
    if (value->kind == NODE_TEXT && strpbrk(value->text, " \t"))
        return fail_at(error, value,
                       "%s runs with no shell. Write it as a list of words: [PROGRAM, ARGUMENT]",
                       key);
    if (!node_read_texts(value, key, texts_add, words, error))
        return false;
    return (*words->items[0] && *words->items[0] != '~') ||
           fail_at(error, value, "%s starts with a program's name, or its path with no ~", key);
}

static bool read_command(void *into, const struct node *value, struct error *error)
{
    struct credential_source *source = into;
    source->policy_file = xstrdup(value->file);
    return read_words(&source->command, value, "command", error);
}

static bool read_revoke(void *into, const struct node *value, struct error *error)
{
    return read_words(&((struct credential_source *)into)->revoke, value, "revoke", error);
}

static uint64_t seconds_in(const char *unit, size_t length)
{
    static const struct {
        const char *name;
        uint64_t seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
    for (size_t i = 0; i < COUNT(units); i++)
        if (strlen(units[i].name) == length && strncmp(units[i].name, unit, length) == 0)
            return units[i].seconds;
    return 0;
}

static bool read_ttl(void *into, const char *text, struct error *error)
{
    uint64_t total = 0;
    bool valid = *text;
    for (const char *at = text; valid && *at; at += strspn(at, " ")) {
        size_t digits = strspn(at, "0123456789");
        const char *unit = at + digits + strspn(at + digits, " ");
        size_t length = strcspn(unit, " 0123456789");
        uint64_t number = 0;
        valid = text_number(at, digits, TTL_MAX_SECONDS, &number) && seconds_in(unit, length);
        total += number * seconds_in(unit, length);
        at = unit + length;
    }
    ((struct credential_source *)into)->ttl_seconds = (uint32_t)total;
    return (valid && total && total <= TTL_MAX_SECONDS) ||
           fail(error, "ttl is a time from 1s to 20d, such as 90s, 10m or 1h, and not \"%s\"",
                text);
}

static bool read_basic(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->basic = xstrdup(text);
    return !*text || text_made_of(text, "!#$%&'*+-./=?@[\\]^_|~ ") ||
           fail(error,
                "basic takes the user's name alone, with no colon. The secret is the password");
}

static bool read_query(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->query = xstrdup(text);
    return text_made_of(text, "-._~") ||
           fail(error, "query takes the name of the key that carries the secret, such as api_key");
}

static bool read_path(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->path = xstrdup(text);
    return (*text == '/' && text_made_of(text, "/-._~") && !strstr(text, "/.")) ||
           fail(error, "path takes all of the path that comes before the secret, such as /bot");
}

static bool read_region(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->aws_region = xstrdup(text);
    return text_made_of(text, "-_") || fail(error, "region takes a name such as eu-west-1");
}

static bool read_service(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->aws_service = xstrdup(text);
    return text_made_of(text, "-_.") || fail(error, "service takes a name such as s3");
}

static bool read_aws(void *into, const struct node *value, struct error *error)
{
    static const struct field fields[] = {{"region", .text = read_region},
                                          {"service", .text = read_service}};
    if (!node_read_map(value, "aws", fields, COUNT(fields), into, error))
        return false;
    return (node_get(value, "region") && node_get(value, "service")) ||
           fail_at(error, value, "aws needs both keys, as in {region: eu-west-1, service: s3}");
}

static bool add_issuing_path(void *into, const char *text, struct error *error)
{
    return paths_add(&((struct credential_source *)into)->issues, text, error);
}

static bool read_placeholder(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->placeholder = xstrdup(text);
    return text_made_of(text, "-_.~+/=:") ||
           fail(error, "placeholder takes one word that looks like a key, such as sk-placeholder");
}

static bool read_variable(void *into, const char *text, struct error *error)
{
    ((struct credential_source *)into)->variable = xstrdup(text);
    return text_made_of(text, "_") ||
           fail(error, "variable takes a name, such as GH_TOKEN, with no $");
}

static bool check_source(const struct credential_source *source, struct error *error)
{
    if (!!source->env + !!source->file + !!source->command.count != 1)
        return fail(error, "a credential takes its secret from env, from file or from command. "
                           "Give one of them");
    return source->command.count || (!source->ttl_seconds && !source->revoke.count) ||
           fail(error, "ttl and revoke are for a secret that a command mints. Add command, or "
                       "remove them");
}

static bool check_place(const struct credential_source *source, struct error *error)
{
    int places = !!source->prefix + !!source->basic + !!source->query + !!source->path +
                 !!source->aws_service;
    if (places > 1 || (source->header && !credential_is_a_header(source)))
        return fail(error, "a secret goes to one place. Keep one of these: header with prefix or "
                           "basic; query; path; aws");
    return !source->issues.count || !source->aws_service ||
           fail(error, "AWS takes no bearer token in place of a signature. Remove issues");
}

bool rule_read_credential(void *into, const struct node *value, struct error *error)
{
    static const struct field fields[] = {{"env", .text = read_env},
                                          {"file", .text = read_file},
                                          {"command", .read = read_command},
                                          {"ttl", .text = read_ttl},
                                          {"revoke", .read = read_revoke},
                                          {"header", .text = read_header},
                                          {"prefix", .text = read_prefix},
                                          {"basic", .text = read_basic},
                                          {"query", .text = read_query},
                                          {"path", .text = read_path},
                                          {"aws", .read = read_aws},
                                          {"issues", .texts = add_issuing_path},
                                          {"placeholder", .text = read_placeholder},
                                          {"variable", .text = read_variable}};
    struct credential_source *credential = &((struct rule *)into)->credential;
    if (!node_read_map(value, "a credential", fields, COUNT(fields), credential, error))
        return false;
    if (!check_source(credential, error) || !check_place(credential, error))
        return fail_place(error, value);
    if (!credential->header)
        credential->header = xstrdup("Authorization");
    const struct node *prefix = node_get(value, "prefix");
    if (prefix && lacks_space(prefix, credential->header)) {
        error_set(error,
                  "the secret would follow \"%s\" with no space, and YAML drops one that is "
                  "not in quotes. Write prefix: \"%s \"",
                  prefix->text, prefix->text);
        rule_note_mistake(into, prefix, error);
    }
    return true;
}
