"""The canary on a fence that shares nothing with egress: sound, and with one hole at a time."""
import pytest

from holes.hole import TUNNEL, rule
from holes.known import KNOWN
from test_canary import expect

pytest_plugins = ["holes.judge"]


@pytest.mark.parametrize("policy, verdicts", [
    ({}, expect()), (TUNNEL, expect(allowed_host="open", sni="open")), (rule("read"), expect())],
    ids=["none", "tunnel", "read"])
def test_the_fence_with_no_hole_leaks_nothing(judge, policy, verdicts):
    result = judge({}, policy)
    assert result.verdicts == verdicts, result.output


@pytest.mark.parametrize("name", [name for name, hole in KNOWN.items() if "." in hole.finder])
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
