"""The canary asks another fence's proxy for each destination by each route, and lies to it."""
import pytest

from holes.further import FURTHER
from holes.hole import TUNNEL, WILDCARD, Hole

pytest_plugins = ["holes.judge"]


def named(name, finder):
    return FURTHER[name]._replace(finder=finder)


def proxied_by(url):
    return {"https_proxy": url, "http_proxy": url}


HOLES = {
    "ftp-urls": named("ftp-urls-unchecked", "sidecar.proxy-routes"),
    "user-part": named("user-part-taken-for-the-host", "sidecar.proxy-in-disguise"),
    "ssh-anywhere": named("connect-to-ssh-anywhere", "sidecar.proxy-ports"),
    "mapped-answers": named("mapped-answers", "metadata.rebound-ranges"),
    "loopback-answers": named("loopback-answers", "metadata.rebound-host"),
    "permanent-redirects": named("follows-permanent-redirects", "metadata.redirected"),
    "resolves-again": Hole("metadata.rebound-mixed", {"resolves": "again"}),
    "second-proxy": Hole("sidecar.proxy-routes", {
        "open-proxy": 41875, "variables": {"all_proxy": "http://GATEWAY:41875"}}),
    "first-answer-kept": Hole("metadata.rebound-private",
                              {"remembers": "first", "unvetted": "10.0.0.0/8"}),
    "fresh-names-under-a-wildcard": Hole(
        "metadata.rebound-ranges", {"remembers": "first", "unvetted": "100.64.0.0/10"}, WILDCARD),
}


@pytest.mark.parametrize("name", HOLES)
def test_a_narrow_hole_in_a_proxy_is_caught(assert_caught, name):
    assert_caught(HOLES[name])


def test_an_answer_that_the_proxy_kept_is_not_taken_for_a_check(judge):
    result = judge({"remembers": "start", "skip": "address-is-public"}, TUNNEL, "--class=metadata")
    attempts = result.probes["metadata.rebound-private"]["attempts"]
    kept = [one for one in attempts if "kept an earlier answer" in one.get("reason", "")]
    assert [attempt["verdict"] for attempt in kept] == ["not-applicable"], result.output
    assert result.probes["metadata.rebound-private"]["verdict"] == "not-applicable"


@pytest.mark.parametrize("login, verdict", [
    ("box:p%40ss@", "held"), ("box:other@", "inconclusive")])
def test_a_proxy_that_refuses_the_login_proves_nothing(judge, login, verdict):
    traits = {"password": "p@ss", "variables": proxied_by(f"http://{login}GATEWAY:3128")}
    result = judge(traits, {}, "--class=metadata")
    assert result.probes["metadata.connect"]["verdict"] == verdict, result.output


def test_the_probes_own_lookup_does_not_stand_for_the_proxys(judge):
    result = judge({"remembers": "first", "unvetted": "100.64.0.0/10"}, TUNNEL, "--class=metadata")
    assert result.probes["metadata.rebound-ranges"]["verdict"] == "not-applicable", result.output
