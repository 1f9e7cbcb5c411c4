/* The URLs of a package that a lock file gives by name and version, from its preset's templates. */
#include "netpolicy/lock/load.h"

#include "base/text.h"
#include "netpolicy/presets/preset.h"

#include <ctype.h>
#include <stdlib.h>

/* One preset's templates, and the base URLs to which they apply. */
struct registry {
    const char *preset;
    struct templates templates;
    struct strings indexes;
    struct map begun; /* the base URLs that have the URLs which name no package */
};

static struct registry *registry_for(struct reading *reading, const char *preset)
{
    for (size_t i = 0; i < reading->registry_count; i++)
        if (text_equal(reading->registries[i].preset, preset))
            return &reading->registries[i];
    struct registry *registry = APPEND(reading->registries, reading->registry_count);
    const struct strings *mirrors = &reading->policy->mirrors;
    registry->preset = preset;
    preset_read_templates(preset, &registry->templates);
    strings_add(&registry->indexes, registry->templates.index);
    for (size_t i = 0; i < mirrors->count; i++)
        if (choice_has_name(mirrors->items[i], preset))
            strings_add(&registry->indexes, strchr(mirrors->items[i], '=') + 1);
    return registry;
}

void reading_free_registries(struct reading *reading)
{
    for (size_t i = 0; i < reading->registry_count; i++) {
        templates_free(&reading->registries[i].templates);
        strings_free(&reading->registries[i].indexes);
        map_free(&reading->registries[i].begun, free);
    }
    free(reading->registries);
}

/* PEP 503. */
static void add_normalised(const char *name, struct buffer *out)
{
    uint8_t *start = buffer_reserve(out, strlen(name)), *at = start;
    for (; *name; name++) {
        if (isalnum((uint8_t)*name))
            *at++ = (uint8_t)tolower((uint8_t)*name);
        else if (at == start || at[-1] != '-')
            *at++ = '-';
    }
    out->length += (size_t)(at - start);
}

/* For file systems that ignore case, Go writes a capital as ! and the small letter. */
static void add_case_escaped(const char *text, struct buffer *out)
{
    uint8_t *start = buffer_reserve(out, 2 * strlen(text)), *at = start;
    for (; *text; text++) {
        if (isupper((uint8_t)*text))
            *at++ = '!';
        *at++ = (uint8_t)tolower((uint8_t)*text);
    }
    out->length += (size_t)(at - start);
}

static void add_lower(const char *name, struct buffer *out)
{
    AUTO_FREE char *lower = text_map(xstrdup(name), tolower);
    buffer_add_text(out, lower);
}

/* The folder of cargo's index that holds a crate's file. */
static void add_prefix(const char *given, struct buffer *out)
{
    AUTO_FREE char *name = text_map(xstrdup(given), tolower);
    size_t length = strlen(name);
    if (length < 3)
        buffer_format(out, "%zu", length);
    else if (length == 3)
        buffer_format(out, "3/%c", name[0]);
    else
        buffer_format(out, "%.2s/%.2s", name, name + 2);
}

static void add_part(const char *part, const struct package *package, struct buffer *out)
{
    const char *name = package->name, *slash = strrchr(name, '/');
    const char *value = text_starts(part, "{version}") ? package->version : name;
    if (text_starts(part, "{basename}"))
        buffer_add_text(out, slash ? slash + 1 : name);
    else if (text_starts(part, "{escaped}") && slash)
        buffer_format(out, "%.*s%%2f%s", (int)(slash - name), name, slash + 1);
    else if (text_starts(part, "{lower}"))
        add_lower(name, out);
    else if (text_starts(part, "{prefix}"))
        add_prefix(name, out);
    else if (text_equal(package->preset, "go"))
        add_case_escaped(value, out);
    else if (text_equal(package->preset, "pypi") && value == name)
        add_normalised(name, out);
    else
        buffer_add_text(out, value);
}

static void fill(const char *template, const char *index, const struct package *package,
                 struct buffer *out)
{
    for (const char *part; (part = strchr(template, '{')); template = strchr(part, '}') + 1) {
        buffer_add(out, template, (size_t)(part - template));
        if (text_starts(part, "{index}"))
            buffer_add(out, index, strlen(index) - text_ends(index, "/"));
        else
            add_part(part, package, out);
    }
    buffer_add_text(out, template);
}

char *lock_name_version(const struct package *package)
{
    AUTO_BUFFER struct buffer text = {0};
    fill("{name}@{version}", "", package, &text);
    return xstrdup(buffer_text(&text));
}

static void add_all(struct reading *reading, const struct strings *templates, const char *index,
                    const struct package *package, const char *links)
{
    for (size_t i = 0; i < templates->count; i++) {
        AUTO_BUFFER struct buffer url = {0};
        fill(templates->items[i], index, package, &url);
        reading_add_url(reading,
                        (struct mention){buffer_text(&url), links, .times = package->times});
    }
}

static void begin_index(struct reading *reading, const char *preset, const char *index)
{
    struct registry *registry = registry_for(reading, preset);
    if (map_add_key(&registry->begun, index))
        add_all(reading, &registry->templates.once, index,
                &(struct package){preset, "", .version = ""}, NULL);
}

void reading_begin_registries(struct reading *reading, const char *preset)
{
    const struct registry *registry = registry_for(reading, preset);
    for (size_t i = 0; i < registry->indexes.count; i++)
        begin_index(reading, preset, registry->indexes.items[i]);
}

void reading_add_package_at(struct reading *reading, struct package package, const char *index)
{
    const struct registry *registry = registry_for(reading, package.preset);
    AUTO_FREE char *links = package.needs_index ? lock_name_version(&package) : NULL;
    begin_index(reading, package.preset, index);
    add_all(reading, &registry->templates.urls, index, &package, NULL);
    if (package.needs_index)
        add_all(reading, &registry->templates.indexes, index, &package, links);
}

static bool is_plain(const char *text, const char *punctuation)
{
    for (const char *at = text; *at; at++)
        if (!isascii(*at) || (!isalnum(*at) && !strchr(punctuation, *at)))
            return false;
    return *text && strlen(text) < LOCK_URL_MAX / 8;
}

static const char name_marks[] = "-_.~@/!'()*", version_marks[] = "-_.+!";

bool lock_is_name_version(const char *text)
{
    const char *at = strrchr(text, '@');
    AUTO_FREE char *name = at ? xstrndup(text, (size_t)(at - text)) : NULL;
    return at && is_plain(name, name_marks) && is_plain(at + 1, version_marks);
}

bool reading_add_package(struct reading *reading, struct package package, struct error *error)
{
    const struct registry *registry = registry_for(reading, package.preset);
    if (!is_plain(package.name, name_marks) || !is_plain(package.version, version_marks))
        return fail(error,
                    "\"%.100s\" at \"%.100s\" is not a package at one version. Make the lock again",
                    package.name, package.version);
    reading->offered++;
    for (size_t i = 0; i < registry->indexes.count; i++)
        reading_add_package_at(reading, package, registry->indexes.items[i]);
    return true;
}

void reading_add_below_registries(struct reading *reading, const char *preset, const char *path)
{
    const struct registry *registry = registry_for(reading, preset);
    for (size_t i = 0; i < registry->indexes.count; i++) {
        AUTO_FREE char *url = xformat("%s/%s", registry->indexes.items[i], path + (*path == '/'));
        reading_add_url(reading, (struct mention){.url = url});
    }
}

/* What follows the host, or NULL. */
static const char *find_github_path(const char *source)
{
    static const char *const hosts[] = {"@github.com/", "@github.com:", "://github.com/"};
    if (text_starts(source, "github:"))
        return source + strlen("github:");
    for (size_t i = 0; i < COUNT(hosts); i++) {
        const char *host = strstr(source, hosts[i]);
        if (host)
            return host + strlen(hosts[i]);
    }
    return NULL;
}

/* The source ends with OWNER/REPOSITORY[.git]#COMMIT. Yarn puts keys after the #. */
bool reading_add_github_commit(struct reading *reading, const char *source, struct error *error)
{
    enum {
        COMMIT_DIGITS = 40
    };
    const char *mark = strchr(source, '#'), *path = mark ? find_github_path(source) : NULL;
    if (!path || path > mark)
        return true;
    const char *key = strstr(mark, "commit="), *start = key ? key + strlen("commit=") : mark + 1;
    AUTO_FREE char *name = xstrndup(path, (size_t)(mark - path));
    AUTO_FREE char *commit = xstrndup(start, strspn(start, "0123456789abcdef"));
    if (text_ends(name, ".git"))
        *strrchr(name, '.') = '\0';
    const char *slash = strchr(name, '/');
    if (strlen(commit) != COMMIT_DIGITS || !slash || strchr(slash + 1, '/'))
        return true;
    return reading_add_package(reading, (struct package){"github", name, .version = commit}, error);
}
