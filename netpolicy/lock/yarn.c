/* yarn.lock, which Yarn 1 writes in a form of its own, and later Yarns in YAML. */
#include "netpolicy/lock/load.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/lock/tree.h"

#include <ctype.h>
#include <stdlib.h>

/* One package of Yarn 1's. */
struct entry {
    size_t line;
    char *pattern; /* the first NAME@RANGE that it answers; NULL before any entry */
    const char *version, *resolved;
    bool nested; /* its own fields are over, and a dependency may have the name of one */
};

/* Splits NAME@REST, and gives the rest; or NULL. */
static char *split_name(char *text)
{
    char *at = *text ? strchr(text + 1, '@') : NULL;
    if (at)
        *at++ = '\0';
    return at;
}

/* Yarn 1 fetches a URL as it is written. Some projects strip those, to suit any registry. */
static bool add_entry(struct reading *reading, const struct entry *entry, struct error *error)
{
    if (!entry->version)
        return fail(error, "this entry has no version. " LOCK_IS_DAMAGED);
    if (entry->resolved) {
        reading_add_url(reading, (struct mention){.url = entry->resolved});
        return true;
    }
    char *name = entry->pattern, *range = split_name(name);
    if (range && text_starts(range, "npm:")) {
        name = range + strlen("npm:");
        range = split_name(name);
    }
    if (range && strpbrk(range, ":/"))
        return true;
    return reading_add_package(
        reading, (struct package){"npm", name, entry->version, .needs_index = true}, error);
}

static bool finish_entry(struct reading *reading, const struct entry *entry, struct error *error)
{
    return !entry->pattern || add_entry(reading, entry, error) ||
           fail_context(error, "%s:%zu", reading->file, entry->line);
}

/* Takes off any comment, and the blanks before it. False if a quote is left open. */
static bool trim_line(char *line)
{
    bool quoted = false;
    char *end = line;
    while (*(end += strcspn(end, "\"#")) && (quoted || *end != '#'))
        quoted ^= *end++ == '"';
    while (end > line && isblank((uint8_t)end[-1]))
        end--;
    *end = '\0';
    return !quoted;
}

static bool read_field(struct entry *entry, char *line)
{
    char *words;
    if (text_ends(line, ":")) {
        entry->nested = true;
        return true;
    }
    const char *key = strtok_r(line, " \t:", &words), *value = words + strspn(words, " \t");
    if (!key || !*value)
        return false;
    value = strtok_r(NULL, " \t\"", &words);
    if (!entry->nested && text_equal(key, "version"))
        entry->version = value ? value : "";
    if (!entry->nested && text_equal(key, "resolved"))
        entry->resolved = value;
    return true;
}

bool lock_read_yarn(struct reading *reading, struct buffer *text, struct error *error)
{
    struct entry entry = {0};
    char *rest = buffer_text(text), *line, *words;
    for (size_t number = 1; (line = lock_next_line(&rest)); number++) {
        bool good = trim_line(line);
        if (good && isblank((uint8_t)*line)) {
            good = read_field(&entry, line);
        } else if (good && *line) {
            if (!finish_entry(reading, &entry, error))
                return false;
            good = text_ends(line, ":");
            line[strlen(line) - 1] = '\0';
            entry = (struct entry){number, .pattern = strtok_r(line, "\",", &words)};
        }
        if (!good)
            return fail(error, "%s:%zu: this is no line of a yarn.lock. " LOCK_IS_DAMAGED,
                        reading->file, number);
    }
    return finish_entry(reading, &entry, error);
}

/*
 * The resolution is NAME@npm:VERSION, perhaps with ::__archiveUrl=URL, or else NAME@URL. What a
 * patch applies to has an entry of its own.
 */
static bool read_resolution(struct reading *reading, const char *resolution, struct error *error)
{
    static const char archive[] = "__archiveUrl=";
    AUTO_FREE char *name = xstrdup(resolution);
    char *source = split_name(name);
    if (!source)
        return fail(error, "this entry has no resolution. " LOCK_IS_DAMAGED);
    if (!text_starts(source, "npm:")) {
        reading_add_url(reading,
                        (struct mention){source, .repository = strstr(source, "#commit=")});
        return reading_add_github_commit(reading, source, error);
    }
    const char *escaped = strstr(source, archive);
    escaped = escaped ? escaped + strlen(archive) : "";
    AUTO_FREE char *url = url_unescape(escaped, strcspn(escaped, "&"));
    char *version = source + strlen("npm:");
    version[strcspn(version, ":")] = '\0';
    return reading_add_url(reading, (struct mention){.url = url}) ||
           reading_add_package(reading, (struct package){"npm", name, version, .needs_index = true},
                               error);
}

bool lock_read_berry(struct reading *reading, const struct node *root, struct error *error)
{
    bool has_link_types = false;
    for (const struct node *key = root->items; key < root->items + root->count; key += 2) {
        if (text_equal(key->text, "__metadata"))
            continue;
        if (!read_resolution(reading, tree_text(key + 1, "resolution"), error))
            return fail_place(error, key);
        /* Yarn ends each entry with this. */
        const char *link_type = tree_text(key + 1, "linkType");
        if (has_link_types && !*link_type)
            return fail_at(error, key, "this entry has no linkType. " LOCK_IS_DAMAGED);
        has_link_types = *link_type;
    }
    return true;
}
