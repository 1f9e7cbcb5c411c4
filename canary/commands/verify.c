#include "base/text.h"
#include "canary/commands/commands.h"
#include "canary/evidence/checks.h"
#include "canary/evidence/evidence.h"
#include "canary/report/runner_files.h"
#include "images/image.h"
#include "netpolicy/export.h"
#include "netpolicy/parse/source.h"

#include <fcntl.h>
#include <string.h>

const char verify_help[] =
    "Usage: canary verify DIR --key FILE.pub [--image IMAGE] [POLICY] [--max-age AGE] [--log "
    "FILE]\n"
    "                     [--runner PROG] [--runner-file FILE]...\n\n"
    "Checks that the report in DIR is genuine, complete and passing, and that none of its\n"
    "acceptances has expired. The other flags tie it to what is being deployed.\n\n"
    "  --key FILE.pub        the public key of whoever ran the canary\n"
    "  --image IMAGE         it must be the image that was tested: sha256:DIGEST, or as for run\n"
    "  -p FILE, --allow, --read, --preset, --lock\n"
    "                        together they must give the policy that was tested\n"
    "  --runner PROG         it must be the runner that was tested\n"
    "  --runner-file FILE    together they must be the files that the run bound\n"
    "  --max-age AGE         the run must be no older than this: 90m, 12h or 30d, for example\n"
    "  --log FILE            this audit log must be unbroken, and show only the policy that was "
    "tested\n"
    "  --sandbox NAME, --tenant T, --job J\n"
    "                        look only at these executions of the log\n\n"
    "Exit status: 0 verified, 1 not verified, 2 bad input.\n\n"
    "Example:\n"
    "  canary verify canary-report --key ci.key.pub --image myapp:1.4 -p policy.yaml --max-age "
    "30d\n";

struct verification {
    const char *folder, *key_file, *image, *max_age, *runner;
    struct strings runner_paths;
    struct policy_source source;
    struct key key;
    struct deployment deployment;
};

static bool read_flags(struct verification *v, struct args *args, struct error *error)
{
    while (args_more(args))
        if (!policy_source_flag(&v->source, args) && !args_once(args, "--key", &v->key_file) &&
            !args_once(args, "--image", &v->image) && !args_once(args, "--max-age", &v->max_age) &&
            !args_once(args, "--runner", &v->runner) &&
            !args_many(args, "--runner-file", &v->runner_paths) &&
            !args_many(args, "--log", &v->deployment.log.files) &&
            !log_owner_flag(&v->deployment.log.owner, args) && !args_word(args, &v->folder))
            args_reject(args);
    if (!args_finish(args, error))
        return false;
    if (!v->folder || !*v->folder)
        return fail(error, "name the report's folder. See canary verify --help");
    const struct production *log = &v->deployment.log;
    if (!log->files.count && (log->owner.sandbox || log->owner.tenant || log->owner.job))
        return fail(error, "--sandbox, --tenant and --job choose from a log. Name it with --log");
    return v->key_file || fail(error, "give the signer's public key, with --key FILE.pub");
}

static bool read_age(const char *text, int64_t *seconds, struct error *error)
{
    static const char units[] = "smhd";
    static const int64_t sizes[] = {1, 60, 3600, 86400};
    size_t digits = strlen(text) - 1;
    const char *unit = strchr(units, text[digits]);
    uint64_t number;
    if (!unit || !text_number(text, digits, UINT32_MAX, &number) || number == 0)
        return fail(error, "--max-age: \"%s\" is not an age. Write one such as 90m, 12h or 30d",
                    text);
    *seconds = (int64_t)number * sizes[unit - units];
    return true;
}

/* A reference that is pinned to a digest needs no look-up. */
static bool find_image(const char *reference, struct digest *digest, struct error *error)
{
    const char *at = strrchr(reference, '@'), *pinned = at ? at + 1 : reference;
    if (text_starts(pinned, "sha256:")) {
        text_copy(digest->text, sizeof digest->text, pinned);
        return *digest_hex(pinned) ||
               fail(error, "--image: \"%s\" is not a whole digest. Give all 64 digits", pinned);
    }
    return image_find_digest(reference, digest, error);
}

static bool find_policy(struct policy_source *source, struct deployment *deployment,
                        struct error *error)
{
    if (!source->files.count && !source->allow.count && !source->read.count &&
        !source->presets.count && !source->locks.count)
        return true;
    struct policy policy;
    policy_init(&policy);
    bool loaded = policy_source_load_stored(source, &policy, error);
    if (loaded) {
        deployment->policy = policy_digest(&policy);
        deployment->policy_without_grammars = policy_digest_without_grammars(&policy);
    }
    policy_free(&policy);
    return loaded;
}

static bool find_runner(const char *name, struct digest *digest, struct error *error)
{
    AUTO_FREE char *path = NULL;
    return runner_find(name, &path, error) && runner_file_digest(path, digest, error);
}

static bool prepare(struct verification *v, int *folder, struct error *error)
{
    if ((*folder = open(v->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        error_set_errno(error, "cannot open %s", v->folder);
        return fail_remedy(error, "Give the folder that canary run wrote");
    }
    v->deployment.now = time(NULL);
    return key_load(&v->key, v->key_file, false, error) &&
           (!v->max_age || read_age(v->max_age, &v->deployment.max_age, error)) &&
           find_policy(&v->source, &v->deployment, error) &&
           (!v->runner || find_runner(v->runner, &v->deployment.runner, error)) &&
           runner_files_read(&v->runner_paths, &v->deployment.runner_files, error) &&
           production_read(&v->deployment.log, error) &&
           (!v->image || find_image(v->image, &v->deployment.image, error));
}

static bool judge(const struct verification *v, int folder)
{
    AUTO_JSON json_t *report = NULL;
    struct error error;
    if (!genuine_read(folder, &v->key, &report, &error)) {
        checks_print_line(stdout, "FAILED", "genuine", error.text);
        return false;
    }
    AUTO_FREE char *signer = xformat("every file is as signed by %s", v->key.id.text);
    checks_print_line(stdout, "ok", "genuine", signer);
    return checks_run(report, &v->deployment, stdout);
}

int verify_main(struct args *args)
{
    struct verification v = {0};
    struct error error;
    AUTO_CLOSE int folder = -1;
    int status = EXIT_BAD_INPUT;
    if (read_flags(&v, args, &error) && prepare(&v, &folder, &error)) {
        status = judge(&v, folder) ? 0 : EXIT_REFUSED;
        printf("\n%s\n", status ? "NOT verified" : "Verified");
    } else {
        error_print(&error);
    }
    key_free(&v.key);
    strings_free(&v.runner_paths);
    json_decref(v.deployment.runner_files);
    production_free(&v.deployment.log);
    policy_source_free(&v.source);
    return status;
}
