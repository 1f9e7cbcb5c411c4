/* One requirement of pip's, which is a line that is neither an option nor a URL. PEP 508. */
#include "netpolicy/lock/load.h"

#include "base/text.h"

#include <ctype.h>

static const char blanks[] = " \t";

/* Another kind of version control, or git by ssh. No read rule could pass it. */
static bool is_other_repository(const char *text)
{
    static const char *const starts[] = {"git+", "git://", "hg+", "svn+", "bzr+"};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (text_starts(text, starts[i]))
            return true;
    return false;
}

static bool is_archive(const char *word)
{
    static const char *const endings[] = {".whl", ".tar.gz", ".tgz", ".tar.bz2", ".zip"};
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_ends(word, endings[i]))
            return true;
    return false;
}

/* What starts with a host's name is rather a URL that lacks its scheme. */
bool requirement_is_elsewhere(const char *text)
{
    if (*text == '.' || text_starts(text, "file:") || is_other_repository(text))
        return true;
    AUTO_FREE char *word = xstrndup(text, strcspn(text, " \t[;"));
    size_t first = strcspn(word, "/");
    if (strpbrk(word, ":@=<>"))
        return false;
    if (first == 0 || !word[first])
        return is_archive(word);
    return !memchr(word, '.', first);
}

/* PEP 440. Each clause is an operator and a version. */
static bool read_clauses(char *clauses, struct pip_requirement *requirement)
{
    char *options = strstr(clauses, "--");
    if (options)
        *options = '\0';
    clauses[strcspn(clauses, ";")] = '\0';
    for (char *clause; (clause = strsep(&clauses, ","));) {
        clause += strspn(clause, "( \t");
        size_t sign = strspn(clause, "=<>!~");
        char *version = clause + sign + strspn(clause + sign, blanks);
        char *end = version + strcspn(version, ") \t");
        if (end[strspn(end, ") \t")] || (*clause && !sign))
            return false;
        *end = '\0';
        if (text_starts(clause, "==") && *version && !strchr(version, '*'))
            requirement->version = version;
    }
    return true;
}

bool requirement_parse(char *text, struct pip_requirement *requirement)
{
    char *end = text;
    while (isalnum((uint8_t)*end) || (*end && end > text && strchr("-_.", *end)))
        end++;
    char *rest = end + strspn(end, blanks);
    if (*rest == '[') {
        if (!(rest = strchr(rest, ']')))
            return false;
        rest += 1 + strspn(rest + 1, blanks);
    }
    *requirement = (struct pip_requirement){.name = text};
    if (*rest == '@')
        requirement->place = rest + 1 + strspn(rest + 1, blanks);
    else if (!read_clauses(rest, requirement))
        return false;
    *end = '\0';
    return end > text;
}
