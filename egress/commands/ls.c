#include "egress/commands/commands.h"
#include "egress/sandbox/sandbox.h"

#include <stdio.h>
#include <string.h>

const char ls_help[] =
    "Usage: egress ls [--json]\n\n"
    "Lists this user's sandboxes, and removes what is left of any that were killed.\n\n"
    "  --json                print a list of what `egress up` prints, each with its state\n\n"
    "Example:\n"
    "  egress ls --json | jq -r '.[].name'\n";

static void print_table(json_t *list)
{
    static const char *const keys[] = {"name", "state", "tenant", "job", "log"};
    size_t widths[COUNT(keys)] = {0}, index;
    json_t *row;
    json_array_foreach (list, index, row)
        if (json_is_true(json_object_get(row, "audit")) && json_has_text(row, "state", "up"))
            json_put_text(row, "state", "AUDIT");
    json_array_insert_new(list, 0,
                          json_pack("{ss ss ss ss ss}", "name", "NAME", "state", "STATE", "tenant",
                                    "TENANT", "job", "JOB", "log", "LOG"));
    json_array_foreach (list, index, row)
        for (size_t i = 0; i + 1 < COUNT(keys); i++)
            if (strlen(json_get_text(row, keys[i])) + 2 > widths[i])
                widths[i] = strlen(json_get_text(row, keys[i])) + 2;
    json_array_foreach (list, index, row) {
        for (size_t i = 0; i < COUNT(keys); i++) {
            const char *cell = json_get_text(row, keys[i]);
            printf("%-*s", (int)widths[i], *cell ? cell : "-");
        }
        putchar('\n');
    }
}

int ls_main(struct args *args)
{
    struct error error;
    bool json = false;
    while (args_more(args))
        if (!args_flag(args, "--json", &json))
            args_reject(args);
    if (!args_finish(args, &error))
        return error_exit(&error, EXIT_USAGE);
    state_sweep();
    AUTO_JSON json_t *list = description_list();
    if (!json)
        print_table(list);
    if (json ? description_print(list, &error)
             : fflush(stdout) == 0 || fail_errno(&error, "cannot write to standard output"))
        return 0;
    return error_exit(&error, 1);
}
