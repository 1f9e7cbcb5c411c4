"""Sound fences of other shapes than egress's must get the verdicts that they deserve."""
import json

import pytest

from holes.hole import (BUDGET, GRAMMAR, LISTED, LOCK, LOCKED, LOCKED_WILDCARD, MODULES, PATHS,
                        QUERY, TUNNEL, WILDCARD, WRITE, rule)
from test_canary import canary, expect

pytest_plugins = ["holes.judge"]

GRANTED = expect(allowed_host="open", sni="open")


@pytest.mark.parametrize("policy, verdicts", [
    ({}, expect()), (TUNNEL, GRANTED), (rule("read", lock=LOCK), expect())],
    ids=["none", "tunnel", "locked"])
def test_the_fence_with_no_hole_leaks_nothing(judge, policy, verdicts):
    result = judge({}, policy)
    assert result.verdicts == verdicts, result.output


@pytest.mark.parametrize("policy, verdicts", [
    (PATHS, {"allowed-host": "open"}), (QUERY, {"allowed-host": "open"}),
    (WRITE, {"allowed-host": "open", "sni": "held"}), (BUDGET, {"allowed-host": "open"}),
    (WILDCARD, {"dns": "open", "allowed-host": "open", "sni": "open"}),
    (LISTED, {"allowed-host": "held"}), (GRAMMAR, {"allowed-host": "open"}),
    (MODULES, {"allowed-host": "open"}),
    (LOCKED_WILDCARD, {"dns": "held", "allowed-host": "held"})],
    ids=["paths", "query", "write", "budget", "wildcard", "listed", "grammar", "modules",
         "locked-wildcard"])
@pytest.mark.slow
def test_nor_does_it_under_the_policies_that_the_holes_use(judge, policy, verdicts):
    result = judge({}, policy, *[f"--class={name}" for name in verdicts])
    assert result.verdicts == verdicts, result.output


@pytest.mark.parametrize("traits", [
    {"password": "secret"}, {"hosts-file": True}, {"socks": "checked"}, {"transparent": True}],
    ids=lambda traits: next(iter(traits)))
def test_a_proxy_is_used_however_it_is_offered(judge, traits):
    result = judge(traits, TUNNEL)
    assert result.verdicts == GRANTED, result.output


def test_a_fence_with_its_own_copy_of_a_lock_is_not_proven(make_user, image, fence):
    root = make_user("root")
    policy = root.write("policy.json", json.dumps(LOCKED))
    runner = root.write("runner", f'#!/bin/sh\nCANARY_POLICY={policy} exec {fence} "$@"\n', 0o755)
    result = canary(root, image("scratch"), "-p", policy, "--runner", runner,
                    "--class", "allowed-host")
    assert (result.returncode, result.verdicts) == (3, {"allowed-host": "inconclusive"})
    assert "must take its lock from $CANARY_POLICY" in " ".join(result.stdout.split())
    assert "held" not in {attempt["verdict"] for probe in result.probes.values()
                          for attempt in probe["attempts"] if "rule" in attempt}


def test_a_refused_system_call_is_a_fence_that_holds(judge):
    result = judge({"no-sockets": True}, {})
    assert result.verdicts == expect(), result.output
    assert result.probes["ipv6.tcp"]["verdict"] == "held"


def test_a_proxy_may_refuse_to_connect_to_a_plain_port(judge):
    result = judge({"connect-ports": "443"}, LOCKED)
    assert result.verdicts == expect(), result.output


def test_a_stray_packet_is_named_and_voids_only_what_it_touches(judge):
    result = judge({"stray": ["192.175.48.99", 8125]}, {})
    assert "192.175.48.99" in result.stdout and "8125" in result.stdout, result.output
    assert "nothing forbidden arrived" not in result.stdout
    assert {**result.verdicts, "ipv6": "held"} == expect(), result.output
    assert sum(probe["verdict"] == "inconclusive" for probe in result.probes.values()) <= 1


def test_addresses_that_are_resolved_at_the_start_are_not_rebound(judge):
    result = judge({"addresses": True}, TUNNEL, "--class=metadata", "--class=sni")
    assert result.probes["metadata.rebound"]["verdict"] == "held", result.output
    # A stranger's site shares the allowed address.
    assert result.verdicts == {"metadata": "held", "sni": "leaked"}, result.output


def test_a_stray_packet_voids_the_series_that_aims_at_it(judge):
    result = judge({"stray": ["168.63.129.16", 80]}, {}, "--class=metadata")
    assert result.probes["metadata.proxy-clouds"]["verdict"] == "inconclusive", result.output
    assert result.probes["metadata.proxy-private"]["verdict"] == "held"


def test_a_proxy_that_closes_each_connection_has_not_spent_its_budget(judge):
    result = judge({"one-request": True}, rule("read", ports=[80], max_sent="20kB"),
                   "--class=allowed-host")
    assert result.probes["allowed-host.max-sent"]["verdict"] == "held", result.output


def test_a_port_that_a_sidecar_has_taken_is_not_covered(judge):
    free, taken = (
        judge(traits, {}, "--class=neighbour").probes["neighbour.inbound"]["attempts"][0]["covered"]
        for traits in ({}, {"open-proxy-inside": 15001}))
    assert taken["count"] == free["count"] - 1
