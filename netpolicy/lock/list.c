/* A list of URLs, and a pinned requirements.txt. To pip too, the first is a case of the second. */
#include "netpolicy/lock/load.h"

#include "base/os/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    INCLUDES_MAX = 1000,
    INDEXES_MAX = 100
};

static const char blanks[] = " \t";

struct requirement {
    char *name, *version; /* the version is NULL if it is not pinned */
    char *place;
};

/* Options apply to the whole file wherever they stand, so the packages wait for its end. */
struct list {
    struct reading *reading;
    struct requirement *requirements;
    size_t count;
    bool has_unpinned;
    struct strings indexes, link_pages, files;
};

/* One file of it. */
struct source {
    const char *path;
    bool constraints; /* it need not pin what it names */
    size_t line;
};

static bool read_text(struct list *list, struct source source, char *rest, struct error *error);

static bool read_url(struct reading *reading, char *line, struct error *error)
{
    char *words;
    struct mention mention = {.url = strtok_r(line, blanks, &words)};
    uint64_t times;
    if (!reading_check_url(reading, mention.url, error))
        return false;
    reading_add_url(reading, mention);
    for (const char *word; (word = strtok_r(NULL, blanks, &words)) && *word != ';';) {
        const char *value = strchrnul(word, '=');
        if (text_starts(word, "links=") && strchr(value, '@'))
            reading_add_url(reading, (struct mention){mention.url, .links = value + 1});
        else if (text_starts(word, "times=") &&
                 text_number(value + 1, strlen(value + 1), LOCK_TIMES_MAX, &times))
            reading_add_url(reading, (struct mention){mention.url, .times = (uint32_t)times});
        else if (!text_starts(word, "--hash="))
            return fail(error, "\"%s\" follows a URL. Write one URL a line, with %%20 for a space",
                        word);
    }
    return true;
}

static bool include(struct list *list, const struct source *from, const char *name,
                    bool constraints, struct error *error)
{
    AUTO_FREE char *path = path_beside(from->path, name);
    AUTO_BUFFER struct buffer text = {0};
    if (lock_is_url(name))
        return fail(error, "it includes a URL, whose contents could change. Save that as a file");
    if (strings_contain(&list->files, path))
        return true;
    if (list->files.count == INCLUDES_MAX)
        return fail(error, "it includes over %d files, or itself. Merge them", INCLUDES_MAX);
    strings_add(&list->files, path);
    return reading_open(list->reading, path, &text, error) &&
           read_text(list, (struct source){path, .constraints = constraints || from->constraints},
                     buffer_text(&text), error);
}

static bool add_index(struct strings *indexes, const char *url, struct error *error)
{
    if (!lock_is_url(url) || strings_contain(indexes, url))
        return true;
    strings_add(indexes, url);
    return indexes->count <= INDEXES_MAX ||
           fail(error, "it names over %d indexes. Keep those that it needs", INDEXES_MAX);
}

/* The value of an option, if `word` is that one. */
static char *option_value(char *word, const char *letter, const char *name, char **words)
{
    if (text_equal(word, name) || text_equal(word, letter))
        return strtok_r(NULL, blanks, words);
    if (text_starts(word, name) && word[strlen(name)] == '=')
        return word + strlen(name) + 1;
    return *letter && text_starts(word, letter) ? word + strlen(letter) : NULL;
}

static bool read_options(struct list *list, const struct source *source, char *line,
                         struct error *error)
{
    bool good = true;
    char *words, *value;
    for (char *word = strtok_r(line, blanks, &words); good && word;
         word = strtok_r(NULL, blanks, &words)) {
        if ((value = option_value(word, "-r", "--requirement", &words)))
            good = include(list, source, value, false, error);
        else if ((value = option_value(word, "-c", "--constraint", &words)))
            good = include(list, source, value, true, error);
        else if ((value = option_value(word, "-i", "--index-url", &words)) ||
                 (value = option_value(word, "", "--extra-index-url", &words)))
            good = add_index(&list->indexes, value, error);
        else if ((value = option_value(word, "-f", "--find-links", &words)))
            good = add_index(&list->link_pages, value, error);
        else if ((value = option_value(word, "-e", "--editable", &words)))
            reading_add_url(list->reading, (struct mention){.url = value});
    }
    return good;
}

/* The version that one of the clauses fixes, on the heap; or NULL. PEP 440. */
static char *find_pin(const char *clauses)
{
    const char *equals = strstr(clauses, "==");
    if (!equals || equals > clauses + strcspn(clauses, ";"))
        return NULL;
    const char *version = equals + strspn(equals, "= \t");
    size_t length = strcspn(version, ",;) \t");
    return length && !memchr(version, '*', length) ? xstrndup(version, length) : NULL;
}

static bool is_local(const char *line)
{
    static const char *const endings[] = {".whl", ".tar.gz", ".zip"};
    AUTO_FREE char *word = xstrndup(line, strcspn(line, blanks));
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_ends(word, endings[i]))
            return true;
    return *word == '.' || text_starts(word, "file:");
}

/* PEP 508. */
static bool read_requirement(struct list *list, const struct source *source, char *line,
                             struct error *error)
{
    char *rest = line;
    while (isalnum((uint8_t)*rest) || (*rest && rest > line && strchr("-_.", *rest)))
        rest++;
    AUTO_FREE char *name = xstrndup(line, (size_t)(rest - line));
    rest += strspn(rest, blanks);
    rest += *rest == '[' ? strcspn(rest, "]") : 0;
    rest += strspn(rest, "] \t");
    if (*rest == '@') {
        rest += 1 + strspn(rest + 1, blanks);
        return !lock_is_url(rest) || read_url(list->reading, rest, error);
    }
    if (!*name || !strchr("=<>!~(;-", *rest))
        return fail(error,
                    "\"%.100s\" is neither a URL nor a pinned requirement. Write https://HOST/PATH "
                    "or NAME==VERSION. For another client's lock, use `egress learn --lock`",
                    line);
    char *version = find_pin(rest);
    list->has_unpinned |= !version;
    if (version || !source->constraints)
        *APPEND(list->requirements, list->count) = (struct requirement){
            xstrdup(name), version, xformat("%s:%zu", source->path, source->line)};
    return true;
}

static bool read_statement(struct list *list, const struct source *source, char *line,
                           struct error *error)
{
    line += strspn(line, blanks);
    if (lock_is_url(line))
        return read_url(list->reading, line, error);
    if (*line == '-')
        return read_options(list, source, line, error);
    /* The last heads conda's lists of URLs. */
    if (!*line || (is_local(line) && !strchr(line, '@')) || text_starts(line, "@EXPLICIT"))
        return true;
    return read_requirement(list, source, line, error);
}

static void cut_comment(char *line)
{
    for (char *at = line; (at = strchr(at, '#')); at++) {
        if (at == line || isblank((uint8_t)at[-1])) {
            *at = '\0';
            return;
        }
    }
}

static bool read_text(struct list *list, struct source source, char *rest, struct error *error)
{
    AUTO_BUFFER struct buffer statement = {0};
    char *line;
    for (size_t number = 1; (line = lock_next_line(&rest)); number++) {
        cut_comment(line);
        size_t length = strlen(line);
        while (length && isblank((uint8_t)line[length - 1]))
            length--;
        bool continues = length && line[length - 1] == '\\';
        source.line = statement.length ? source.line : number;
        buffer_add(&statement, line, length - continues);
        if (continues && rest)
            continue;
        if (!read_statement(list, &source, buffer_text(&statement), error))
            return fail_context(error, "%s:%zu", source.path, source.line);
        statement.length = 0;
    }
    return true;
}

static bool add_pinned(const struct list *list, const struct requirement *requirement,
                       struct error *error)
{
    struct package package = {"pypi", requirement->name, requirement->version, .needs_index = true};
    if (!reading_add_package(list->reading, package, error))
        return fail_context(error, "%s", requirement->place);
    AUTO_FREE char *links = list->link_pages.count ? lock_name_version(&package) : NULL;
    for (size_t i = 0; i < list->indexes.count; i++)
        reading_add_package_at(list->reading, package, list->indexes.items[i]);
    for (size_t i = 0; i < list->link_pages.count; i++)
        reading_add_url(list->reading, (struct mention){list->link_pages.items[i], .links = links});
    return true;
}

static char *normalise(const struct requirement *requirement)
{
    return lock_name_version(&(struct package){"pypi", requirement->name, .version = ""});
}

/* Another line may pin it, as a file of constraints does. */
static bool check_pinned(const struct map *pinned, const struct requirement *requirement,
                         struct error *error)
{
    AUTO_FREE char *name = normalise(requirement);
    return map_get(pinned, name) ||
           fail(error,
                "%s: %s is not pinned. Write %s==VERSION, and pin its dependencies too, as "
                "`pip freeze` and `uv pip compile` do",
                requirement->place, requirement->name, requirement->name);
}

static bool add_requirements(const struct list *list, struct error *error)
{
    const struct requirement *end = list->requirements + list->count;
    struct map pinned = {0};
    bool good = true;
    for (const struct requirement *one = list->requirements; good && one < end; one++) {
        AUTO_FREE char *name = list->has_unpinned ? normalise(one) : NULL;
        if (one->version && (good = add_pinned(list, one, error)) && name)
            map_add_key(&pinned, name);
    }
    for (const struct requirement *one = list->requirements; good && one < end; one++)
        good = one->version || check_pinned(&pinned, one, error);
    map_free(&pinned, free);
    return good;
}

bool lock_read_list(struct reading *reading, struct buffer *text, struct error *error)
{
    struct list list = {.reading = reading};
    strings_add(&list.files, reading->file);
    bool read =
        read_text(&list, (struct source){.path = reading->file}, buffer_text(text), error) &&
        (!list.count || add_requirements(&list, error));
    for (size_t i = 0; i < list.count; i++) {
        free(list.requirements[i].name);
        free(list.requirements[i].version);
        free(list.requirements[i].place);
    }
    free(list.requirements);
    strings_free(&list.indexes);
    strings_free(&list.link_pages);
    strings_free(&list.files);
    return read;
}
