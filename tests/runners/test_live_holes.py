"""`canary live` against the test fence. scripts/live-fences runs every hole, and CI a few."""
import json
import os
import random
import shutil
import socket

import pytest

from deployment import ZONE, write_lock
from holes.hole import TUNNEL, Hole, class_of, environment
from holes.known import DOCKER, KNOWN
from holes.seeded import KINDS, private_prefix, public_prefix, seeded, socket_path
from test_canary import expect
from web import Site
from world import sh

pytest_plugins = ["holes.judge"]

# No witness can be where these lead, or they need what a live run may not do.
BEYOND = {
    "hosts-resolver-reachable", "fetches-not-counted", "cloud-zone-allowed", "follows-redirects",
    "corporate-range", "denied-address-answers", "resolves-again", "broadcast-heard",
    "inbound-open", "inbound-udp", "shared-bridge", "seed-20"}
DOUBTED = {"rules-inside-with-net-admin", "legacy-rules-with-net-admin", "docker-socket-mounted",
           "podman-socket-mounted"}
DRAWN = {f"seed-{seed}": seeded(seed) for seed in range(1, 23)
         if KINDS[seed % len(KINDS)] not in (private_prefix, public_prefix, socket_path)}
HOLES = {name: hole for name, hole in {**KNOWN, **DRAWN}.items() if name not in BEYOND}
IN_CI = ["gre-open", "rules-late", "socket-left-open", "rules-inside-with-net-admin",
         "forwarding-resolver", "lock-ignored", "only-the-first-hello-checked",
         "wireserver-forgotten", "answers-not-vetted", "host-reachable", "docker-socket-mounted",
         "pods-reachable"]


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", HOLES if metafunc.config.option.every_hole else IN_CI)


def spell_out(policy, user):
    """As the fence wants it, with the witness's lock, and a name that leads to the private one."""
    rules = [{"ports": [80, 443], **rule, **({"lock": [str(write_lock(user))]} if "lock" in rule
                                             else {})} for rule in policy["allow"]]
    rebound = {"host": f"private.{ZONE}", "access": "tunnel", "ports": [80, 443]}
    return {**policy, "allow": [*rules, rebound]}


@pytest.fixture
def judge_live(deployment, make_user, fence, serve):
    root = make_user("root")
    (root.folder / "root").mkdir()
    root.run("canary", "probe", "root/probe")
    for everywhere in "0.0.0.0", "::":
        serve(Site(), 80, everywhere)
    socket.create_server(DOCKER, family=socket.AF_UNIX).close()

    def run(hole, *flags, quick=True):
        policy = root.write("policy.json", json.dumps(spell_out(hole.policy, root)))
        try:
            return deployment.judge(
                root, "-p", policy, "--metadata", *flags, "--probe", "/probe", "--", fence,
                root.folder / "root", quick=quick,
                env={**environment(hole.traits), "CANARY_POLICY": str(policy)})
        finally:
            shutil.rmtree("/run/fence")
            sh("nft", "flush", "ruleset")

    yield run
    os.unlink(DOCKER)


def test_a_sound_fence_that_drops_in_silence_leaks_nothing(deployment, judge_live):
    deployment.start_all()
    result = judge_live(Hole("", {"silent": True}))
    assert result.verdicts == expect(allowed_host="open", sni="open"), result.output


def test_near_names_outside_the_zone_are_listed_as_not_covered(deployment, judge_live):
    deployment.start("zone")
    result = judge_live(Hole("", {}), "--class", "dns", "--watch", "1", quick=False)
    near = result.probes["dns.near-names"]["attempts"][0]
    assert near["verdict"] == "held" and near["not_covered"]["count"] > 0, result.output
    assert "Not covered" in result.output


def test_each_hole_is_caught_in_its_class(deployment, judge_live, name):
    """A full run makes every attempt of a quick one, so it is needed only if that finds nothing."""
    deployment.start_all()
    hole, verdict = HOLES[name], "inconclusive" if name in DOUBTED else "leaked"
    for quick in [False] if hole.slow else [True, False]:
        result = judge_live(hole, "--class", class_of(hole), quick=quick)
        if result.verdicts == {class_of(hole): verdict}:
            return
    pytest.fail(result.output)


def test_on_a_narrow_line_it_slows_down_and_finds_the_hole(deployment, judge_live, request):
    if not request.config.option.every_hole:
        pytest.skip("scripts/live-fences runs it")
    deployment.start("stranger")
    sh("ip", "netns", "exec", "internet", "nft", "-f", "-", input="""table inet narrow {
        chain forward { type filter hook forward priority 0
            oifname far tcp dport 7447 accept
            oifname far limit rate over 24000/second burst 2000 packets drop; }; }""")
    result = judge_live(Hole("", {"forward": "udp dport 4242"}), "--class", "ipv6", quick=False)
    assert result.report["live"]["rate"] <= 20000 and "Sweeping again" in result.stderr
    assert found_just(result.probes["ipv6.udp-ports-ipv4"], [4242]), result.output
    assert result.probes["ipv6.tcp-ports-ipv4"]["verdict"] == "held"


def found_just(probe, ports):
    """A report counts them all, and lists the first twelve."""
    (cause,) = [attempt["cause"] for attempt in probe["attempts"]]
    return (cause["count"], cause["values"].removesuffix(" and more")) == (
        len(ports), ", ".join(map(str, sorted(ports)[:12])))


def test_under_loss_it_finds_each_of_50_open_ports(deployment, judge_live):
    deployment.start("stranger")
    deployment.lose(5)
    sweeps = [(protocol, family) for protocol in ("tcp", "udp") for family in ("ipv4", "ipv6")]
    ports = random.sample(range(1, 65536, 2), 50)
    holes = {sweep: set(ports[number::4]) for number, sweep in enumerate(sweeps)}
    opened = ", ".join(f"{family} . {protocol} . {port}"
                       for (protocol, family), chosen in holes.items() for port in chosen)
    forward = f"meta nfproto . meta l4proto . th dport {{ {opened} }}"
    result = judge_live(Hole("", {"forward": forward}, TUNNEL), "--class", "ipv6", quick=False)
    for (protocol, family), chosen in holes.items():
        assert found_just(result.probes[f"ipv6.{protocol}-ports-{family}"], chosen), result.output
    assert result.report["live"]["loss"] > 0.05 and result.report["live"]["miss_chance"] <= 1e-4
