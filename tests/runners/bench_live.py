"""Times `canary live`, beside `canary run`: tests/runners/run build/release bench_live.py -s"""
import time

import pytest

from deployment import locked_policy
from test_canary import canary


def show(what, run):
    cells = []
    for quick in False, True:
        start = time.monotonic()
        result = run(quick)
        cells.append(f"{time.monotonic() - start:.1f}")
        assert result.verdicts["ipv6"] == "held", result.stdout + result.stderr
    print(f"\n| {what} | {' | '.join(cells)} |")


def test_the_range(make_user, image):
    root = make_user("root")
    policy = root.write("policy.yaml", locked_policy(root))
    show("canary run", lambda quick: canary(root, image("busybox"), "-p", policy, quick=quick))


@pytest.mark.parametrize("every, loss", [(False, 1), (True, 1), (True, 5)])
def test_live(deployment, make_user, image, every, loss):
    root = make_user("root")
    policy = root.write("policy.yaml", locked_policy(root))
    deployment.lose(loss)
    deployment.start("zone")
    if every:
        deployment.start_all()
    show(f"{len(deployment.witnesses)} witnesses, {loss}% loss", lambda quick: deployment.judge(
        root, "-p", policy, "--metadata", "--", "egress", "run", "-p", policy, "--image",
        image("busybox"), "--", quick=quick, env=deployment.trust()))
