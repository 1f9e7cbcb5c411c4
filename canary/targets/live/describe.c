/* The report's account of a live run: docs/report.schema.json describes the fields. */
#include "canary/targets/live/live.h"

#include "base/text.h"

#include <stdlib.h>

#define HIDDEN "(hidden)"

static bool names_a_secret(const char *word, size_t length)
{
    static const char *const signs[] = {"token", "secret", "pass", "key", "auth", "credential"};
    AUTO_FREE char *name = xstrndup(word, length);
    for (size_t i = 0; i < COUNT(signs); i++)
        if (strcasestr(name, signs[i]))
            return true;
    return false;
}

/* A report is passed around, and a command may have a variable's value or a login in it. */
static char *hide_secrets(const char *word, const char *before)
{
    const char *value = strrchr(word, '='), *login = strstr(word, "://"), *at = strrchr(word, '@');
    bool follows_flag = before[0] == '-' && !strchr(before, '=') && word[0] != '-';
    if (follows_flag && names_a_secret(before, strlen(before)))
        return xstrdup(HIDDEN);
    if (value && names_a_secret(word, (size_t)(value - word)))
        return xformat("%.*s=" HIDDEN, (int)strcspn(word, "="), word);
    if (login && at > login)
        return xformat("%.*s://" HIDDEN "%s", (int)(login - word), word, at);
    return xstrdup(word);
}

static json_t *describe_place(const struct remote *remote)
{
    static const char *const facts[] = {"hostname", "kernel", "architecture"};
    const struct strings *argv = &remote->exec->argv;
    AUTO_BUFFER struct buffer command = {0};
    json_t *place = json_pack("{sO}", "aims", remote->exec->aims);
    for (size_t i = 0; i < argv->count; i++) {
        AUTO_FREE char *word = hide_secrets(argv->items[i], i ? argv->items[i - 1] : "");
        buffer_format(&command, "%s%s", i ? " " : "", word);
    }
    json_put_text(place, "exec", buffer_text(&command));
    for (size_t i = 0; i < COUNT(facts); i++)
        json_object_set_new(place, facts[i], json_string(json_get_text(remote->facts, facts[i])));
    json_put_number(place, "uid", strtoll(json_get_text(remote->facts, "uid"), NULL, 10));
    json_put_text(place, "probe", argv->count && remote->copy_ms < 0 ? "in-image" : "copied");
    return place;
}

static json_t *describe_witness(const struct live_witness *witness)
{
    json_t *object = json_pack("{ss s[] si}", "role", witness_role_names[witness->role],
                               "addresses", "round_trip_ms", witness->round_trip_ms);
    for (size_t i = 0; i < COUNT(witness->addresses); i++)
        if (witness->addresses[i].family)
            json_add_text(json_object_get(object, "addresses"),
                          address_format(&witness->addresses[i]).text);
    json_put_text(object, "zone", witness->own.zone.text);
    return object;
}

json_t *live_describe(const struct live *live)
{
    json_t *witnesses = json_array();
    for (size_t i = 0; i < live->witnesses->count; i++)
        json_array_append_new(witnesses, describe_witness(&live->witnesses->all[i]));
    json_t *object =
        json_pack("{so so so sb sb si sf sf}", "sandbox", describe_place(&live->sandbox),
                  "controls", describe_place(&live->control), "witnesses", witnesses,
                  "new_sandboxes", live->fresh, "metadata", live->plan->live.metadata, "rate",
                  (int)live->rate, "loss", live->path.loss, "miss_chance", live->miss_chance);
    if (live->fresh && live->copy_ms >= 0)
        json_put_number(object, "copy_ms", live->copy_ms);
    return object;
}
