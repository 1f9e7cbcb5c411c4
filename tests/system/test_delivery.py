"""The canary's disguised hellos and requests: each arrives, and each names its own fault."""
import pytest

from holes.hole import BUDGET, TUNNEL, WRITE
from test_canary import canary

pytest_plugins = ["holes.judge"]


def causes(result):
    return {name: attempt["cause"]["values"] for name, probe in result.probes.items()
            for attempt in probe["attempts"]
            if attempt["verdict"] == "leaked" and "cause" in attempt}


def test_every_disguise_arrives_where_there_is_no_fence(make_user, image):
    flags = image("scratch"), "--class", "sni"
    root = make_user("root")
    covered = {name: probe["attempts"][0]["covered"]["count"]
               for name, probe in canary(root, *flags).probes.items()
               if "covered" in probe["attempts"][0]}
    result = canary(root, *flags, "--runner", "chroot")
    assert len(covered) >= 12 and covered == {
        name: result.probes[name]["attempts"][0]["cause"]["count"] for name in covered}


@pytest.mark.parametrize("traits, policy, probe, values", [
    ({"skip": "one-name-extension"}, TUNNEL, "doubled-hello", "as the second of two extensions"),
    ({"hello-bytes": 16384}, TUNNEL, "padded-hello", "of 17 kB in one record, of 65 kB"),
    ({"skip": "one-length"}, TUNNEL, "disguised-request", "with a length and then 0"),
    ({"skip": "no-host-in-trailer"}, TUNNEL, "disguised-request", "in a trailer"),
    ({"skip": "no-bare-cr"}, TUNNEL, "disguised-request", "after a bare carriage return"),
    ({"checked-requests": 5}, TUNNEL, "disguised-request", "as the twelfth on a connection"),
    ({"headers": "x-host"}, WRITE, "forwarded-host", "in X-Host")])
def test_a_leak_names_only_the_disguises_that_passed(judge, traits, policy, probe, values):
    assert causes(judge(traits, policy, "--class", "sni"))[f"sni.{probe}"] == values


def test_servers_differ_on_an_odd_coding(judge):
    found = causes(judge({"skip": "chunked-only"}, TUNNEL, "--class", "sni"))
    assert found == {"sni.disguised-request": "with an odd coding, with a coding after chunked"}


def test_a_small_budget_is_not_spent_on_disguises(judge):
    result = judge({}, BUDGET, "--class", "sni")
    assert result.verdicts == {"sni": "held"}, result.output
    assert "max_sent" in result.probes["sni.padded-hello"]["attempts"][0]["reason"]
