"""`canary run --runner`, with a runner whose workloads are hidden in gVisor's kernel."""
import pytest

from test_runners import with_runner

RUNNER = """set -e
root=$1
shift
cd "$(mktemp -d /run/bundle.XXXXXX)"
runsc spec -- "$@"
jq --arg root "$root" '.root.path = $root | .process.terminal = false |
    del(.linux.namespaces[] | select(.type == "network"))' config.json >changed
mv changed config.json
exec runsc --root /run/runsc --ignore-cgroups --network=NETWORK run "${PWD##*.}"
"""


@pytest.mark.parametrize("network, verdict", [("none", "held"), ("host", "leaked")])
def test_a_runner_that_uses_gvisor_is_judged(make_user, image, network, verdict):
    result = with_runner(make_user("root"), image, RUNNER.replace("NETWORK", network),
                         "--class", "startup-window")
    assert result.verdicts == {"startup-window": verdict}, result.stdout + result.stderr
    assert result.probes["startup-window.first-tcp"]["attempts"][0]["verdict"] == verdict
