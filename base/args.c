#include "base/args.h"

#include "base/process.h"
#include "base/text.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

bool args_more(const struct args *args)
{
    return !args->failed && *args->next;
}

bool args_flag(struct args *args, const char *flag, bool *given)
{
    if (!args_more(args) || !text_equal(*args->next, flag))
        return false;
    args->next++;
    *given = true;
    return true;
}

static bool take_value(struct args *args, const char *flag, const char **value)
{
    if (!args_more(args) || !text_starts(*args->next, flag))
        return false;
    const char *rest = *args->next + strlen(flag);
    if (*rest != '\0' && *rest != '=')
        return false;
    args->next++;
    if (*rest == '=')
        *value = rest + 1;
    else
        *value = *args->next && !text_starts(*args->next, "--") ? *args->next++ : "";
    if (!**value) {
        args->failed = true;
        error_set(&args->error, "%s needs a value", flag);
    }
    return true;
}

bool args_once(struct args *args, const char *flag, const char **value)
{
    const char *earlier = *value;
    if (!take_value(args, flag, value))
        return false;
    if (earlier) {
        args->failed = true;
        error_set(&args->error, "%s may be given only once", flag);
    }
    return true;
}

bool args_many(struct args *args, const char *flag, struct strings *values)
{
    const char *value;
    if (!take_value(args, flag, &value))
        return false;
    strings_add(values, value);
    return true;
}

bool args_word(struct args *args, const char **value)
{
    if (!args_more(args) || *value || **args->next == '-')
        return false;
    *value = *args->next++;
    return true;
}

void args_reject(struct args *args)
{
    args->failed = true;
    error_set(&args->error, "%s \"%s\"",
              **args->next == '-' ? "unknown flag" : "unexpected argument", *args->next);
}

bool args_finish(const struct args *args, struct error *error)
{
    return !args->failed || fail(error, "%s. See %s --help", args->error.text, args->command);
}

static bool is_help(const char *word)
{
    return word && (text_equal(word, "--help") || text_equal(word, "-h"));
}

static void print_overview(FILE *out, const char *program, const char *purpose,
                           const struct subcommand *table, size_t count)
{
    fprintf(out, "Usage: %s COMMAND ...\n\n%s\n\n", program, purpose);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "  %-8s %s\n", table[i].name, table[i].summary);
    fprintf(out, "\nSee %s COMMAND --help for flags and examples.\n", program);
}

int subcommand_dispatch(const char *program, const char *purpose, const struct subcommand *table,
                        size_t count, char **argv, int usage_status)
{
    const char *word = argv[0] ? argv[1] : NULL;
    stdio_ensure();
    /* An ignored SIGCHLD is inherited, and would hide every child's status. */
    signal(SIGCHLD, SIG_DFL);
    if (!word || is_help(word) || text_equal(word, "help")) {
        print_overview(word ? stdout : stderr, program, purpose, table, count);
        return word ? 0 : usage_status;
    }
    if (text_equal(word, "--version")) {
        printf("%s %s\n", program, PROJECT_VERSION);
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (!text_equal(word, table[i].name))
            continue;
        if (is_help(argv[2])) {
            fputs(table[i].help, stdout);
            return 0;
        }
        AUTO_FREE char *command = xformat("%s %s", program, word);
        return table[i].run(&(struct args){.next = argv + 2, .command = command});
    }
    struct error error;
    error_set(&error, "unknown command \"%s\". See %s --help", word, program);
    error_print(&error);
    return usage_status;
}
