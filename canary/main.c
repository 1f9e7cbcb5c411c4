#include "base/cli/subcommand.h"
#include "base/crypto/openssl.h"
#include "canary/commands/commands.h"

int main(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"run", "attack a policy's fence from inside an image", run_help, run_main},
        {"live", "attack the fence of a sandbox that is really deployed", live_help, live_main},
        {"witness", "watch for canary live's attempts, from outside the fence", witness_help,
         witness_main},
        {"probe", "write the probe, for an image that canary live cannot copy it into", probe_help,
         probe_main},
        {"selftest", "watch the canary catch a hole of each class", selftest_help, selftest_main},
        {"list", "print every probe", list_help, list_main},
        {"keygen", "make a key for signing reports", keygen_help, keygen_main},
        {"verify", "check that a signed report is genuine and passes", verify_help, verify_main},
        {"diff", "show what opened and closed between two reports", diff_help, diff_main},
    };
    (void)argc;
    openssl_start();
    return subcommand_dispatch("canary", "Tests whether a sandbox's network confinement holds.",
                               table, COUNT(table), argv, EXIT_BAD_INPUT);
}
