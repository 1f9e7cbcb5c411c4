#include "egress/bubblewrap/environment.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void environment_inherit(struct strings *environment, const struct view *view)
{
    static const char *const kept[] = {
        "COLORTERM",   "COLUMNS",     "LANG",       "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE",
        "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",  "LINES",  "LOGNAME",    "NO_COLOR",
        "PATH",        "SHELL",       "TERM",       "TZ",       "USER"};
    strings_set_variable(environment, "PATH", "/usr/local/bin:/usr/bin:/bin");
    strings_set_variable(environment, "HOME", view->home);
    strings_set_variable(environment, "PWD", view->folder);
    for (size_t i = 0; i < COUNT(kept); i++) {
        const char *value = getenv(kept[i]);
        if (value)
            strings_set_variable(environment, kept[i], value);
    }
}

bool environment_add(struct strings *environment, const struct strings *given, struct error *error)
{
    for (size_t i = 0; i < given->count; i++) {
        const char *entry = given->items[i], *equals = strchr(entry, '=');
        AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
        const char *value = equals ? equals + 1 : getenv(name);
        if (!*name)
            return fail(error, "--env needs a name. Write NAME or NAME=VALUE");
        if (value)
            strings_set_variable(environment, name, value);
    }
    return true;
}
