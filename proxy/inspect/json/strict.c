#include "proxy/inspect/json/strict.h"

#include "base/text.h"
#include "proxy/inspect/write.h"

static size_t count_values(const struct buffer *text)
{
    size_t count = 0;
    bool quoted = false;
    for (size_t i = 0; i < text->length; i++) {
        uint8_t byte = text->data[i];
        quoted ^= byte == '"';
        i += quoted && byte == '\\';
        count += !quoted && (byte == ',' || byte == '[' || byte == '{');
    }
    return count;
}

/* Jansson's own words quote the body, which the log must not have. */
static const char *describe(const json_error_t *fault)
{
    switch (json_error_code(fault)) {
    case json_error_duplicate_key:
        return "an object has one key twice";
    case json_error_invalid_utf8:
        return "it is not UTF-8";
    case json_error_end_of_input_expected:
        return "something follows its end";
    case json_error_stack_overflow:
        return "it is nested too deeply";
    default:
        return "it is malformed";
    }
}

bool strict_json_read(const struct inspection *inspection, struct buffer *body, json_t **document)
{
    json_error_t fault;
    *document = NULL;
    if (!inspection_decode_body(inspection, body)) {
        inspection_refuse_body(inspection, REASON_BAD_JSON,
                               "its Content-Encoding cannot be undone");
        return false;
    }
    if (body->length > FILTER_HELD_MAX || count_values(body) > STRICT_VALUES_MAX) {
        inspection_refuse_body(inspection, REASON_BODY_TOO_LARGE, "it has too many values");
        return false;
    }
    /* Jansson stops at a NUL after the end, where others read on. */
    const char *text = buffer_text(body);
    if (strlen(text) < body->length) {
        inspection_refuse_body(inspection, REASON_BAD_JSON, "it has a NUL");
        return false;
    }
    *document =
        json_loads(text, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault);
    if (*document)
        return true;
    AUTO_FREE char *detail = xformat("%s, at byte %d", describe(&fault), fault.position);
    inspection_refuse_body(inspection, REASON_BAD_JSON, detail);
    return false;
}

/* Go's decoders match keys in any case, and Protocol Buffers' take a_b for aB. */
bool keys_are_alike(const char *a, const char *b)
{
    AUTO_FREE char *folded = body_fold(a);
    AUTO_FREE char *other = body_fold(b);
    AUTO_FREE char *letters = write_squeeze(folded);
    AUTO_FREE char *other_letters = write_squeeze(other);
    return *letters ? text_equal(letters, other_letters) : text_equal(folded, other);
}

const char *strict_json_text(const json_t *value)
{
    const char *text = json_string_value(value);
    for (size_t i = 0; text && i < json_string_length(value); i++)
        if ((uint8_t)text[i] < ' ')
            return NULL;
    return text;
}
