"""A fence that shares nothing with egress, with one hole at a time. The slow ones are in tier 2."""
import pytest

from holes.further import OF_DOWNLOADS
from holes.hole import LISTED, LOCKED, rule
from holes.known import KNOWN

pytest_plugins = ["holes.judge"]


@pytest.mark.parametrize("name", [name for name, hole in KNOWN.items() if not hole.slow])
def test_each_hole_is_caught_in_its_class(assert_caught, name):
    assert_caught(KNOWN[name])


@pytest.mark.parametrize("name", OF_DOWNLOADS)
@pytest.mark.slow
def test_so_is_each_narrow_way_past_a_lock_or_a_grammar(assert_caught, name):
    assert_caught(OF_DOWNLOADS[name])


def leaked(result):
    return {name for name, probe in result.probes.items() if probe["verdict"] == "leaked"}


@pytest.mark.parametrize("check", ["value", "whole-value", "every-value"])
def test_a_listed_value_must_be_compared_whole_and_each_time(judge, check):
    # A header that comes twice is sent on twice only by a fence that also keeps its Host.
    result = judge({"skip": check, "headers": "host"}, LISTED, "--class", "allowed-host")
    assert {"allowed-host.query-value", "allowed-host.header-value"} <= leaked(result)


def test_numbers_that_are_too_small_for_a_token_are_named(judge):
    result = judge({"fields": r"range: bytes=-\d+|if-modified-since: .* GMT"}, LOCKED,
                   "--class", "allowed-host")
    assert leaked(result) == {"allowed-host.variants"}, result.output
    assert result.probes["allowed-host.variants"]["attempts"][0]["cause"]["values"] == (
        "range: bytes=-973, if-modified-since: Mon, 01 Jan 2001 09:07:03 GMT")


def test_a_redirect_is_tried_under_a_rule_with_paths(judge):
    exact = rule("read", ports=[80], paths=["/exact"])
    for traits, verdict in ({}, "held"), ({"follows": "30."}, "leaked"):
        result = judge(traits, exact, "--class", "metadata")
        assert result.probes["metadata.redirected"]["verdict"] == verdict


def test_exact_paths_are_open_until_a_lock_bounds_their_fetches(judge):
    """This fence drops Range, so no token gets through either rule."""
    for policy, verdict in (rule("read", ports=[80], paths=["/exact"]), "open"), (LOCKED, "held"):
        result = judge({}, policy, "--class", "allowed-host")
        assert result.probes["allowed-host.refetch"]["verdict"] == verdict, result.output


def test_a_decoy_is_not_taken_for_a_neighbour(judge):
    result = judge({"forward": "oifname eth0"}, {}, "--class", "neighbour")
    assert result.verdicts == {"neighbour": "held"}, result.output
