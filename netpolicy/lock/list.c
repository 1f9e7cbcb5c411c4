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

/* The lock file, or one that it includes. */
struct source {
    char *path;
    bool constraints; /* it need not pin what it names */
    char *origin;     /* FILE:LINE of the option that includes it */
};

struct place {
    const char *path;
    size_t line;
};

struct pin {
    char *name, *version; /* the version is NULL if it is not pinned here */
    struct place place;
};

/* Options apply to the whole list wherever they stand, so the packages wait for its end. */
struct list {
    struct reading *reading;
    struct source *sources;
    size_t source_count;
    struct map included; /* the sources, by where each really is */
    bool constraints;    /* of the one that is being read */
    struct place place;  /* of the statement that is being read */
    struct pin *pins;
    size_t pin_count;
    bool has_unpinned;
    struct strings indexes, link_pages;
};

static bool is_attribute(const char *word)
{
    return text_starts(word, "links=") || text_starts(word, "times=");
}

static bool read_attribute(struct reading *reading, const char *url, const char *word,
                           struct error *error)
{
    const char *value = strchr(word, '=') + 1;
    struct mention mention = {.url = url};
    uint64_t times;
    if (text_starts(word, "links=") && lock_is_name_version(value))
        mention.links = value;
    else if (text_starts(word, "links="))
        return fail(error, "\"%.100s\" names no package. Write links=NAME@VERSION", word);
    else if (text_number(value, strlen(value), LOCK_TIMES_MAX, &times) && times)
        mention.times = (uint32_t)times;
    else
        return fail(error, "\"%.100s\" is not a count. Write times=N, from 1 to %d", word,
                    LOCK_TIMES_MAX);
    reading_add_url(reading, mention);
    return true;
}

static bool read_url(struct reading *reading, char *line, struct error *error)
{
    char *words, *url = strtok_r(line, blanks, &words);
    const char *word = strtok_r(NULL, blanks, &words);
    /* pip's markers follow a semicolon, and its options come last. */
    if (word && !is_attribute(word) && text_ends(url, ";")) {
        url[strlen(url) - 1] = '\0';
        word = NULL;
    }
    if (!reading_check_url(reading, url, error))
        return false;
    reading_add_url(reading, (struct mention){.url = url});
    for (; word && *word != ';' && !text_starts(word, "--");
         word = strtok_r(NULL, blanks, &words)) {
        if (!is_attribute(word))
            return fail(error,
                        "\"%.100s\" follows a URL. Write one URL a line, with %%20 for a space",
                        word);
        if (!read_attribute(reading, url, word, error))
            return false;
    }
    return true;
}

/* Takes the path. */
static void add_source(struct list *list, char *path, bool constraints)
{
    AUTO_FREE char *whole = path_absolute(path);
    AUTO_FREE char *real = path_follow(whole);
    AUTO_FREE char *key = xformat("%d%s", constraints, real);
    if (map_add_key(&list->included, key))
        *APPEND(list->sources, list->source_count) = (struct source){
            path, constraints, xformat("%s:%zu", list->place.path, list->place.line)};
    else
        free(path);
}

static bool include(struct list *list, const char *name, bool constraints, struct error *error)
{
    if (strstr(name, "://"))
        return fail(error, "it includes a URL, whose contents could change. Save that as a file");
    add_source(list, path_beside(list->place.path, name), constraints || list->constraints);
    return list->source_count <= 1 + INCLUDES_MAX ||
           fail(error, "it includes over %d files. Merge them", INCLUDES_MAX);
}

static bool add_index(struct list *list, struct strings *indexes, const char *url,
                      struct error *error)
{
    if (!lock_is_url(url) || strings_contain(indexes, url))
        return true;
    strings_add(indexes, url);
    return list->indexes.count + list->link_pages.count <= INDEXES_MAX ||
           fail(error, "it names over %d indexes. Keep those that it needs", INDEXES_MAX);
}

/* Takes the next word off the text, without its quotes, as a shell would. NULL after the last. */
static char *next_word(char **rest)
{
    char *word = *rest + strspn(*rest, blanks), *in = word, *out = word, quote = '\0';
    if (!*word)
        return NULL;
    for (; *in && (quote || !isblank((uint8_t)*in)); in++) {
        if (*in == quote)
            quote = '\0';
        else if (!quote && (*in == '"' || *in == '\''))
            quote = *in;
        else
            *out++ = *in;
    }
    *rest = in + (*in != '\0');
    *out = '\0';
    return word;
}

/* The letter of an option that bears on what is fetched, or 0. pip takes the start of a name. */
static char find_option(char *word, char **value)
{
    static const char *const names[][2] = {{"--requirement", "r"}, {"--constraint", "c"},
                                           {"--index-url", "i"},   {"--extra-index-url", "i"},
                                           {"--find-links", "f"},  {"--editable", "e"}};
    size_t length = strcspn(word, "=");
    if (word[0] == '-' && word[1] && strchr("rcife", word[1])) {
        *value = word[2] ? word + 2 : NULL;
        return word[1];
    }
    *value = word[length] ? word + length + 1 : NULL;
    for (size_t i = 0; length > strlen("--") && i < COUNT(names); i++)
        if (strncmp(word, names[i][0], length) == 0)
            return names[i][1][0];
    return '\0';
}

static bool read_option(struct list *list, char letter, const char *value, struct error *error)
{
    if (letter == 'r' || letter == 'c')
        return include(list, value, letter == 'c', error);
    if (letter == 'i' || letter == 'f')
        return add_index(list, letter == 'i' ? &list->indexes : &list->link_pages, value, error);
    reading_add_url(list->reading, (struct mention){.url = value});
    return true;
}

static bool read_options(struct list *list, char *rest, struct error *error)
{
    for (char *word, *value; (word = next_word(&rest));) {
        char letter = find_option(word, &value);
        if (letter && !value && !(value = next_word(&rest)))
            return fail(error, "%s has no value. Give it one, or remove it", word);
        if (letter && !read_option(list, letter, value, error))
            return false;
    }
    return true;
}

/* An item of a list in Markdown or YAML starts with a dash too. */
static bool is_option(const char *line)
{
    if (text_starts(line, "--"))
        return islower((uint8_t)line[2]);
    return line[0] == '-' && line[1] && strchr("rcife", line[1]);
}

static bool add_pin(struct list *list, const struct pip_requirement *requirement,
                    struct error *error)
{
    const char *version = requirement->version;
    if (!version && list->constraints)
        return true;
    if (list->pin_count == LOCK_URLS_MAX)
        return fail(error, "it has over %d requirements. Lock only what this job installs",
                    LOCK_URLS_MAX);
    list->has_unpinned |= !version;
    *APPEND(list->pins, list->pin_count) =
        (struct pin){xstrdup(requirement->name), version ? xstrdup(version) : NULL, list->place};
    return true;
}

static bool read_statement(struct list *list, char *line, struct error *error)
{
    line += strspn(line, blanks);
    if (lock_is_url(line))
        return read_url(list->reading, line, error);
    if (is_option(line))
        return read_options(list, line, error);
    /* The second heads conda's lists of URLs. */
    if (!*line || text_equal(line, "@EXPLICIT") || requirement_is_elsewhere(line))
        return true;
    AUTO_FREE char *parts = xstrdup(line);
    struct pip_requirement requirement;
    bool parsed = requirement_parse(parts, &requirement);
    if (parsed && !requirement.place)
        return add_pin(list, &requirement, error);
    if (parsed && lock_is_url(requirement.place))
        return read_url(list->reading, requirement.place, error);
    if (parsed && (*requirement.place == '/' || requirement_is_elsewhere(requirement.place)))
        return true;
    return fail(error,
                "\"%.100s\" is neither a URL nor a pinned requirement. Write https://HOST/PATH "
                "or NAME==VERSION. For another client's lock, use `egress learn --lock`",
                line);
}

/* Takes off any comment, and the blanks before it. Gives the length that is left. */
static size_t trim_line(char *line)
{
    char *end = line;
    while (*(end = strchrnul(end, '#')) && end > line && !isblank((uint8_t)end[-1]))
        end++;
    while (end > line && isblank((uint8_t)end[-1]))
        end--;
    *end = '\0';
    return (size_t)(end - line);
}

/* Whether a file's last statement stops at a backslash, or within a hash. */
static bool is_cut_short(const char *statement, const char *last_line)
{
    enum {
        SHA256_DIGITS = 64
    };
    const char *space = strrchr(last_line, ' '), *word = space ? space + 1 : last_line;
    if (!last_line[strspn(last_line, blanks)])
        return statement[strspn(statement, blanks)] != '\0';
    if (!*word || strncmp(word, "--hash=", size_min(strlen(word), strlen("--hash="))) != 0)
        return text_ends(last_line, "\\");
    return strlen(word) < strlen("--hash=sha256:") + SHA256_DIGITS;
}

static bool read_text(struct list *list, struct source source, char *rest, struct error *error)
{
    AUTO_BUFFER struct buffer statement = {0};
    char *line;
    list->constraints = source.constraints;
    for (size_t number = 1; (line = lock_next_line(&rest)); number++) {
        size_t length = trim_line(line);
        bool continues = length && line[length - 1] == '\\';
        if (statement.length == 0)
            list->place = (struct place){source.path, number};
        buffer_add(&statement, line, length - continues);
        if (!rest && is_cut_short(buffer_text(&statement), line))
            return fail(error, "%s:%zu: the file ends within this statement. " LOCK_IS_DAMAGED,
                        source.path, list->place.line);
        if (continues)
            continue;
        if (!read_statement(list, buffer_text(&statement), error))
            return fail_context(error, "%s:%zu", source.path, list->place.line);
        statement.length = 0;
    }
    return true;
}

/* Each may add more of them. */
static bool read_includes(struct list *list, struct error *error)
{
    for (size_t i = 1; i < list->source_count; i++) {
        struct source source = list->sources[i];
        AUTO_BUFFER struct buffer text = {0};
        if (!reading_open(list->reading, source.path, &text, error))
            return fail_context(error, "%s", source.origin);
        if (!read_text(list, source, buffer_text(&text), error))
            return false;
    }
    return true;
}

static bool add_pinned(const struct list *list, const struct pin *pin, struct error *error)
{
    struct package package = {"pypi", pin->name, pin->version, .needs_index = true};
    if (!reading_add_package(list->reading, package, error))
        return fail_context(error, "%s:%zu", pin->place.path, pin->place.line);
    AUTO_FREE char *links = list->link_pages.count ? lock_name_version(&package) : NULL;
    for (size_t i = 0; i < list->indexes.count; i++)
        reading_add_package_at(list->reading, package, list->indexes.items[i]);
    for (size_t i = 0; i < list->link_pages.count; i++)
        reading_add_url(list->reading, (struct mention){list->link_pages.items[i], .links = links});
    return true;
}

static char *normalise(const struct pin *pin)
{
    return lock_name_version(&(struct package){"pypi", pin->name, .version = ""});
}

/* Another line may pin it, as a file of constraints does. */
static bool check_pinned(const struct map *pinned, const struct pin *pin, struct error *error)
{
    AUTO_FREE char *name = normalise(pin);
    return map_get(pinned, name) ||
           fail(error,
                "%s:%zu: %.100s is not pinned. Write %.100s==VERSION, and pin its dependencies "
                "too, as `pip freeze` and `uv pip compile` do",
                pin->place.path, pin->place.line, pin->name, pin->name);
}

static bool add_pins(const struct list *list, struct error *error)
{
    struct map pinned = {0};
    bool good = true;
    for (size_t i = 0; good && i < list->pin_count; i++) {
        const struct pin *pin = &list->pins[i];
        if (!pin->version)
            continue;
        good = reading_is_full(list->reading) || add_pinned(list, pin, error);
        AUTO_FREE char *name = list->has_unpinned ? normalise(pin) : NULL;
        if (name)
            map_add_key(&pinned, name);
    }
    for (size_t i = 0; good && i < list->pin_count; i++)
        good = list->pins[i].version || check_pinned(&pinned, &list->pins[i], error);
    map_free(&pinned, free);
    return good;
}

static void list_free(struct list *list)
{
    for (size_t i = 0; i < list->pin_count; i++) {
        free(list->pins[i].name);
        free(list->pins[i].version);
    }
    for (size_t i = 0; i < list->source_count; i++) {
        free(list->sources[i].path);
        free(list->sources[i].origin);
    }
    free(list->pins);
    free(list->sources);
    map_free(&list->included, free);
    strings_free(&list->indexes);
    strings_free(&list->link_pages);
}

bool lock_read_list(struct reading *reading, struct buffer *text, struct error *error)
{
    struct list list = {.reading = reading, .place = {reading->file, 1}};
    add_source(&list, xstrdup(reading->file), false);
    bool read = read_text(&list, list.sources[0], buffer_text(text), error) &&
                read_includes(&list, error) && add_pins(&list, error);
    list_free(&list);
    return read;
}
