"""What the tests of both tiers do with a fence."""
import json
import shutil

import pytest

from holes.hole import FENCE, class_of, environment
from test_canary import canary


@pytest.fixture(scope="session")
def fence(scratch):
    """A copy, so that Python can keep its compiled modules beside it."""
    return shutil.copytree(FENCE.parent, scratch / "fences", dirs_exist_ok=True) / FENCE.name


@pytest.fixture
def judge(make_user, image, fence):
    def run(traits, policy, *flags, quick=True):
        root = make_user("root")
        result = canary(root, image("scratch"), "--runner", fence, *flags, "-p",
                        root.write("policy.json", json.dumps(policy)), env=environment(traits),
                        quick=quick)
        result.output = result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def assert_caught(judge):
    def check(hole):
        name = class_of(hole)
        result = judge(hole.traits, hole.policy, "--class", name, quick=not hole.slow)
        assert (result.returncode, result.verdicts) == (1, {name: "leaked"}), result.output
        assert any(found.startswith(hole.finder) and probe["verdict"] == "leaked"
                   for found, probe in result.probes.items()), result.output

    return check
