#include "egress/approval/prompt.h"

#include "base/text.h"

#include <stdio.h>
#include <termios.h>
#include <unistd.h>

void prompt_show(const struct question *question, bool can_save)
{
    tcflush(STDIN_FILENO, TCIFLUSH);
    printf("%s\nAllow %s? It waits for %jd more seconds.\n", isatty(STDOUT_FILENO) ? "\a" : "",
           target_format(&question->target).text,
           (intmax_t)(question->deadline - clock_ms() + 500) / 1000);
    if (question->can_inspect)
        puts("  read    only downloads, for this execution");
    puts("  full    anything, for this execution\n"
         "  never   deny it, and do not ask again. An empty line denies it this time");
    printf("After %sfull, add \"once\" for one connection%s.\n> ",
           question->can_inspect ? "read or " : "",
           can_save ? ", or \"save\" to add it to the policy file" : "");
}

static bool abbreviates(const char *typed, const char *word)
{
    return strncasecmp(typed, word, strlen(typed)) == 0;
}

const char *prompt_parse(const char *line, const struct question *question, bool can_save,
                         struct reply *reply)
{
    AUTO_FREE char *words = xstrdup(line);
    char *rest;
    const char *first = strtok_r(words, " \t\r", &rest), *second = strtok_r(NULL, " \t\r", &rest);
    *reply =
        (struct reply){.answer = {question->id, .once = !first || strcasecmp(first, "no") == 0}};
    if (!first || reply->answer.once || (abbreviates(first, "never") && !second))
        return NULL;
    if (abbreviates(first, "read") && !question->can_inspect)
        return "This sandbox does not trust the proxy to inspect. Start it with --name or --trust.";
    if (!abbreviates(first, "read") && !abbreviates(first, "full"))
        return "Answer read, full or never.";
    reply->answer.access = abbreviates(first, "read") ? APPROVE_READ : APPROVE_FULL;
    reply->answer.once = second && abbreviates(second, "once");
    reply->saves = second && abbreviates(second, "save");
    if (second && (strtok_r(NULL, " \t\r", &rest) || (!reply->answer.once && !reply->saves)))
        return "Only \"once\" or \"save\" may follow.";
    return reply->saves && !can_save
               ? "There is no policy file. Start egress watch with --save FILE."
               : NULL;
}
