#include "netpolicy/presets/configured.h"

#include "base/text.h"

#include <glob.h>
#include <stdlib.h>

static void read_sources(struct configured *configured, const char *path, bool follow_lists);

static void read_source_line(struct configured *configured, char *line, const char *path,
                             bool follow_lists)
{
    static const char list[] = "mirror+file:";
    line[strcspn(line, "#")] = '\0';
    for (const char *word; (word = configured_next_word(&line));) {
        if (follow_lists && text_starts(word, list))
            read_sources(configured, word + strlen(list), false);
        free(configured_add_url(configured, word, path));
    }
}

/* Reads one-line entries, deb822 stanzas and mirror lists alike: sources.list(5). */
static void read_sources(struct configured *configured, const char *path, bool follow_lists)
{
    AUTO_BUFFER struct buffer text = {0};
    char *rest = configured_read(path, &text) ? buffer_text(&text) : NULL;
    while (rest) {
        char *stanza = rest, *end = strstr(rest, "\n\n");
        rest = end ? end + 1 : NULL;
        if (end)
            *end = '\0';
        if (strncasecmp(stanza, "Enabled: no", strlen("Enabled: no")) == 0 ||
            strcasestr(stanza, "\nEnabled: no"))
            continue;
        for (char *line; (line = strsep(&stanza, "\n"));)
            read_source_line(configured, line, path, follow_lists);
    }
}

void configured_find_apt(struct configured *configured)
{
    glob_t found = {0};
    if (glob("/etc/apt/sources.list{,.d/*.list,.d/*.sources}", GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            read_sources(configured, found.gl_pathv[i], true);
    globfree(&found);
}
