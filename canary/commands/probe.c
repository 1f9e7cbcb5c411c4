#include "base/embed.h"
#include "base/os/file.h"
#include "canary/commands/commands.h"

#include <sys/stat.h>

EMBEDDED(probe_program);

const char probe_help[] =
    "Usage: canary probe FILE\n\n"
    "Writes the static program that makes the attempts. canary live copies it into a sandbox that\n"
    "has sh and a writable folder. Any other image needs it built in: as canary-probe on its "
    "PATH,\n"
    "or at a path that you give to canary live with --probe. It works only with this canary.\n\n"
    "Exit status: 0 written, 2 bad input.\n\n"
    "Example:\n"
    "  canary probe canary-probe\n";

int probe_main(struct args *args)
{
    const char *path = NULL;
    struct error error;
    while (args_more(args))
        if (!args_word(args, &path))
            args_reject(args);
    bool written =
        args_finish(args, &error) &&
        (path || fail(&error, "name the file to write. See canary probe --help")) &&
        file_write(path, probe_program, probe_program_size, 0755, &error) &&
        (chmod(path, 0755) == 0 || fail_errno(&error, "cannot make %s executable", path));
    return written ? 0 : error_exit(&error, EXIT_BAD_INPUT);
}
