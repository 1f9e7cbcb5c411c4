#include "images/spec.h"

#include "base/file.h"
#include "base/text.h"
#include "images/refused_calls.h"

#include <string.h>
#include <sys/socket.h>

json_t *spec_list(const char *const *items)
{
    json_t *list = json_array();
    for (; items && *items; items++)
        json_array_append_new(list, json_string_nocheck(*items));
    return list;
}

/* Text that is not UTF-8 is kept, so that spec_write fails and no mount is silently left out. */
static void add_mount(json_t *mounts, const char *type, const char *source, const char *destination,
                      const char *const *options)
{
    json_array_append_new(mounts,
                          json_pack("{so ss so so}", "destination",
                                    json_string_nocheck(destination), "type", type, "source",
                                    json_string_nocheck(source), "options", spec_list(options)));
}

void spec_bind(json_t *mounts, const char *source, const char *destination, bool writable)
{
    add_mount(mounts, "bind", source, destination,
              (const char *const[]){writable ? "rbind" : "bind", writable ? "rw" : "ro", "nosuid",
                                    "nodev", NULL});
}

void spec_tmpfs(json_t *mounts, const char *destination, const char *mode)
{
    AUTO_FREE char *option = xformat("mode=%s", mode);
    add_mount(mounts, "tmpfs", "tmpfs", destination, (const char *const[]){"nosuid", option, NULL});
}

void spec_mount_basics(json_t *mounts)
{
    add_mount(mounts, "proc", "proc", "/proc", (const char *const[]){"nosuid", "nodev", NULL});
    spec_tmpfs(mounts, "/dev", "755");
    spec_tmpfs(mounts, "/dev/shm", "1777");
    add_mount(mounts, "devpts", "devpts", "/dev/pts",
              (const char *const[]){"nosuid", "noexec", "newinstance", "ptmxmode=0666", NULL});
}

static bool lets_through(const char *action)
{
    return text_equal(action, "SCMP_ACT_ALLOW") || text_equal(action, "SCMP_ACT_LOG");
}

static json_t *rule_for(const char *name, const char *action)
{
    return json_pack("{s[s] ss}", "names", name, "action", action);
}

static void add_test(json_t *rule, int argument, const char *operation, json_int_t value,
                     json_int_t other)
{
    json_object_set_new(rule, "args",
                        json_pack("[{si sI sI ss}]", "index", argument, "value", value, "valueTwo",
                                  other, "op", operation));
}

/* Takes the call out of each rule that lets it through, unless that rule is for one exact value
 * other than the refused one. True if there was such a rule. */
static bool withdraw(json_t *rules, const struct refused_call *call)
{
    bool found = false;
    size_t i;
    json_t *rule;
    json_array_foreach (rules, i, rule) {
        json_t *names = json_object_get(rule, "names");
        const json_t *test = json_array_get(json_object_get(rule, "args"), 0);
        bool harmless = text_equal(json_get_text(test, "op"), "SCMP_CMP_EQ") &&
                        json_integer_value(json_object_get(test, "index")) == call->argument &&
                        (uint32_t)json_integer_value(json_object_get(test, "value")) != call->value;
        for (size_t j = json_array_size(names);
             !harmless && lets_through(json_get_text(rule, "action")) && j-- > 0;) {
            const char *name = json_string_value(json_array_get(names, j));
            if (name && text_equal(name, call->name))
                found |= json_array_remove(names, j) == 0;
        }
    }
    for (i = json_array_size(rules); i-- > 0;)
        if (json_array_size(json_object_get(json_array_get(rules, i), "names")) == 0)
            json_array_remove(rules, i);
    return found;
}

/*
 * A profile that lists what is allowed cannot also list exceptions: libseccomp lets the broader
 * rule win. So the allowance itself is narrowed. Such a runner gives a container its own terminal,
 * and its ioctl is left alone.
 */
static void narrow(json_t *rules, const struct refused_call *call)
{
    if (call->argument == ANY_ARGUMENTS) {
        withdraw(rules, call);
    } else if (text_equal(call->name, "socket") && withdraw(rules, call)) {
        /* These compare all 64 bits, so no value passes whose low half is the refused one. */
        for (json_int_t family = call->value; family < AF_MAX; family++) {
            json_t *rule = rule_for(call->name, "SCMP_ACT_ALLOW");
            add_test(rule, call->argument, family == call->value ? "SCMP_CMP_LT" : "SCMP_CMP_EQ",
                     family, 0);
            json_array_append_new(rules, rule);
        }
    }
}

static void refuse(json_t *rules, const struct refused_call *call)
{
    json_t *rule = rule_for(call->name, "SCMP_ACT_ERRNO");
    json_put_number(rule, "errnoRet", call->code);
    if (call->argument != ANY_ARGUMENTS)
        add_test(rule, call->argument, "SCMP_CMP_MASKED_EQ", UINT32_MAX, call->value);
    withdraw(rules, call);
    json_array_append_new(rules, rule);
}

void spec_refuse_calls(json_t *linux_object)
{
    if (!json_is_object(json_object_get(linux_object, "seccomp")))
        json_object_set_new(linux_object, "seccomp",
                            json_pack("{ss}", "defaultAction", "SCMP_ACT_ALLOW"));
    json_t *profile = json_object_get(linux_object, "seccomp");
    if (!json_is_array(json_object_get(profile, "syscalls")))
        json_object_set_new(profile, "syscalls", json_array());
    bool lists_refusals = lets_through(json_get_text(profile, "defaultAction"));
    for (size_t i = 0; i < refused_call_count; i++)
        (lists_refusals ? refuse : narrow)(json_object_get(profile, "syscalls"), &refused_calls[i]);
}

bool spec_write(const json_t *config, const char *bundle, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/config.json", bundle);
    AUTO_FREE char *text = json_dumps(config, 0);
    if (!text)
        return fail(error, "a path, argument or variable of the container is not UTF-8");
    return file_replace(path, text, strlen(text), error);
}

char *spec_resolve(const char *bundle, const char *path)
{
    AUTO_FREE char *whole = path[0] == '/' ? xstrdup(path) : xformat("%s/%s", bundle, path);
    return path_follow(whole);
}

bool spec_read(const char *bundle, json_t **config, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/config.json", bundle);
    return json_read_file(path, config, error);
}
