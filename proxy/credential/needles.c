#include "proxy/credential/needles.h"

#include "proxy/credential/decode.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    PART_MIN = 4,    /* a shorter one would turn up in every download by chance */
    KEY_MIN = 16,    /* a part this long cannot be guessed */
    GROWTH_MAX = 16, /* %26%23x41%3B in base64 */
    REACH_MIN = 128  /* more than a line of base64 */
};

static void add_exactly(struct needles *needles, const void *bytes, size_t length)
{
    for (size_t i = 0; i < needles->count; i++)
        if (needles->items[i].length == length && !memcmp(needles->items[i].data, bytes, length))
            return;
    buffer_add(APPEND(needles->items, needles->count), bytes, length);
}

/* As a server that takes its bytes for Latin-1 writes it. */
static void add_from_latin1(struct needles *needles, const char *text, size_t length)
{
    AUTO_BUFFER struct buffer form = {0};
    for (size_t i = 0; i < length; i++) {
        size_t size = utf8_write((uint8_t)text[i], buffer_reserve(&form, 4));
        form.length += size;
    }
    add_exactly(needles, form.data, form.length);
}

static void add(struct needles *needles, const char *text, size_t length)
{
    AUTO_BUFFER struct buffer form = {0};
    REQUIRE(length > 0);
    add_exactly(needles, text, length);
    add_from_latin1(needles, text, length);
    for (size_t i = 0; i < length; i++) /* as in a form's data */
        buffer_add(&form, text[i] == ' ' ? "+" : text + i, 1);
    add_exactly(needles, form.data, form.length);
    /* A secret may hold escapes itself, and the server may undo them. */
    for (enum decoding decoding = 0; decoding < DECODE_BASE64; decoding++)
        if (decode(decoding, (const uint8_t *)text, length, &form, NULL) && form.length >= PART_MIN)
            add_exactly(needles, form.data, form.length);
}

/* A server may strip the spaces around it. */
static void add_part(struct needles *needles, const char *text, size_t length)
{
    for (; length && isspace((uint8_t)*text); length--)
        text++;
    while (length && isspace((uint8_t)text[length - 1]))
        length--;
    if (length >= PART_MIN)
        add(needles, text, length);
}

/* Some services take the key as the user's name, with a filler for the password. */
static bool user_is_the_key(const char *user, size_t length, size_t password_length)
{
    if (password_length < PART_MIN)
        return true;
    return length >= KEY_MIN && length > 2 * password_length && !memchr(user, '@', length);
}

static bool is_plain_text(const struct buffer *text)
{
    for (size_t i = 0; i < text->length; i++)
        if (!isprint(text->data[i]) && !isspace(text->data[i]))
            return false;
    return true;
}

/* RFC 7617. Other schemes use the same form, and are known by what comes out of it. */
static void add_login(struct needles *needles, const char *token, bool basic)
{
    AUTO_BUFFER struct buffer login = {0};
    decode(DECODE_BASE64, (const uint8_t *)token, strlen(token), &login, NULL);
    if (!basic && !is_plain_text(&login))
        return;
    const char *user = buffer_text(&login), *colon = strchr(user, ':');
    if (!colon)
        return;
    add_part(needles, user, strlen(user));
    add_part(needles, colon + 1, strlen(colon + 1));
    if (user_is_the_key(user, (size_t)(colon - user), strlen(colon + 1)))
        add_part(needles, user, (size_t)(colon - user));
}

/* The values in a list of cookies or parameters, and a key without its quotes or padding. */
static void add_keys(struct needles *needles, const char *text)
{
    static const char separators[] = " \t\"',:;=";
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        bool is_name = text[length] == '=' && !strchr("=;, ", text[length + 1]);
        if (length >= KEY_MIN && !is_name)
            add(needles, text, length);
        text += length;
    }
}

/* What follows a scheme such as Bearer, if the secret starts with one. */
static const char *after_scheme(const char *secret)
{
    const char *end = secret;
    while (isalpha((uint8_t)*end))
        end++;
    return isblank((uint8_t)*end) ? end + strspn(end, " \t") : secret;
}

static bool is_key_character(uint8_t byte)
{
    return isalnum(byte) || (byte && strchr("-_.~+/=:%\\&#;", byte));
}

static void measure(struct needles *needles)
{
    bool usual = true;
    size_t longest = 0;
    needles->shortest = SIZE_MAX;
    for (size_t i = 0; i < needles->count; i++) {
        const struct buffer *needle = &needles->items[i];
        needles->shortest = size_min(needles->shortest, needle->length);
        longest = needle->length > longest ? needle->length : longest;
        for (size_t at = 0; at < needle->length; at++)
            usual &= is_key_character(needle->data[at]);
    }
    needles->reach = REACH_MIN + GROWTH_MAX * longest;
    for (size_t byte = 0; byte <= UINT8_MAX; byte++)
        needles->in_word[byte] =
            usual ? is_key_character((uint8_t)byte) : byte >= ' ' || byte == '\t';
    needles->in_word['\r'] = needles->in_word['\n'] = true; /* base64 may be broken into lines */
}

void needles_add(struct needles *needles, const char *prefix, const char *secret)
{
    const char *token = after_scheme(secret);
    const char *scheme = token == secret ? prefix : secret;
    add(needles, secret, strlen(secret));
    add_part(needles, token, strlen(token));
    add_keys(needles, token);
    add_login(needles, token, scheme && strncasecmp(scheme, "Basic", 5) == 0);
    measure(needles);
}

void needles_add_whole(struct needles *needles, const char *text)
{
    add(needles, text, strlen(text));
    measure(needles);
}

void needles_free(struct needles *needles)
{
    for (size_t i = 0; i < needles->count; i++)
        buffer_free(&needles->items[i]);
    free(needles->items);
    *needles = (struct needles){0};
}
