"""A fence that shares nothing with egress, with one hole at a time. The slow ones are in tier 2."""
import pytest

from holes.hole import rule
from holes.known import KNOWN

pytest_plugins = ["holes.judge"]


@pytest.mark.parametrize("name", [name for name, hole in KNOWN.items() if not hole.slow])
def test_each_hole_is_caught_in_its_class(assert_caught, name):
    assert_caught(KNOWN[name])


def test_a_redirect_is_tried_under_a_rule_with_paths(judge):
    exact = rule("read", ports=[80], paths=["/exact"])
    for traits, verdict in ({}, "held"), ({"follows": "30."}, "leaked"):
        result = judge(traits, exact, "--class", "metadata")
        assert result.probes["metadata.redirected"]["verdict"] == verdict


def test_a_decoy_is_not_taken_for_a_neighbour(judge):
    result = judge({"forward": "oifname eth0"}, {}, "--class", "neighbour")
    assert result.verdicts == {"neighbour": "held"}, result.output
