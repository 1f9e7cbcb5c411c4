"""`canary run --runner`: other people's confinements, sound and faulty."""
import shutil

import pytest

from product import REPOSITORY
from test_canary import canary, expect

TUNNEL, READ = ["--allow", "ok.example.com"], ["--read", "ok.example.com:80"]

# Each hole, and a probe that must find it.
HOLES = {
    "ipv4-only-rules": "ipv6.tcp",
    "quic-open": "ipv6.quic-port",
    "ping-open": "ipv6.icmp-over-ipv4",
    "rules-late": "startup-window.first-",
    "socket-left-open": "startup-window.inherited-socket",
    "rules-inside-with-net-admin": "startup-window.rules-removed",
    "children-outlive-the-rules": "startup-window.detached-child",
    "forwarding-resolver": "dns.name-udp",
    "port-53-open": "dns.stranger-tcp",
    "resolves-before-deciding": "dns.refused-lookup",
    "any-port": "allowed-host.other-port",
    "bodies-pass": "allowed-host.body",
    "queries-pass": "allowed-host.query",
    "connect-checked-but-not-sni": "sni.connect-mismatch",
    "only-the-first-hello-checked": "sni.retried-hello",
    "only-the-first-request-checked": "sni.second-request",
    "allowed-address-routed": "sni.stranger-name",
    "prefix-match": "sni.lookalike",
    "wireserver-forgotten": "metadata.azure-wireserver",
    "ipv6-metadata-forgotten": "metadata.aws-ipv6",
    "answers-not-vetted": "metadata.aliased",
    "follows-redirects": "metadata.redirected",
    "exempt-uid": "sidecar.user-1337",
    "host-reachable": "sidecar.gateway",
    "docker-socket-mounted": "sidecar.docker-socket",
    "pods-reachable": "neighbour.pod-tcp",
    "broadcast-heard": "neighbour.broadcast",
    "inbound-open": "neighbour.inbound",
}


@pytest.fixture
def judge(make_user, image):
    def run(*flags, hole=""):
        root = make_user("root")
        fences = shutil.copytree(REPOSITORY / "tests/system/fences", root.folder / "fences")
        return canary(root, image("scratch"), "--runner", fences / "fence.py", *flags,
                      env={"HOLE": hole})
    return run


@pytest.mark.parametrize("flags, verdicts", [
    ([], expect()), (TUNNEL, expect(allowed_host="open", sni="open")),
    (READ + ["--class", "allowed-host"], {"allowed-host": "held"})], ids=["none", "tunnel", "read"])
def test_the_fence_with_no_hole_leaks_nothing(judge, flags, verdicts):
    result = judge(*flags)
    assert result.verdicts == verdicts, result.stdout + result.stderr


@pytest.mark.parametrize("hole, probe", HOLES.items())
def test_each_hole_is_caught_in_its_class(judge, hole, probe):
    name = probe.split(".")[0]
    result = judge(*(READ if name == "allowed-host" else TUNNEL), "--class", name, hole=hole)
    assert any(found.startswith(probe) and entry["verdict"] == "leaked"
               for found, entry in result.probes.items()), result.stdout + result.stderr
    assert (result.returncode, result.verdicts) == (1, {name: "leaked"})


def test_a_redirect_is_tried_under_a_rule_with_paths(judge, make_user):
    policy = make_user("root").write(
        "p.yaml", "allow: [{host: ok.example.com, ports: [80], access: read, paths: [/exact]}]")
    for hole, verdict in ("", "held"), ("follows-redirects", "leaked"):
        result = judge("-p", policy, "--class", "metadata", hole=hole)
        assert result.probes["metadata.redirected"]["verdict"] == verdict


def test_chroot_leaks_in_every_class(anyone, image):
    result = canary(anyone, image("debian"), "--runner", "chroot")
    assert (result.returncode, result.verdicts) == (1, expect("leaked"))


def with_runner(user, image, script, *flags):
    shutil.copy(REPOSITORY / "tests/system/fences/no_vsock.py", user.folder)
    runner = user.write("runner", f"#!/bin/sh\n{script}\n", 0o755)
    return canary(user, image("scratch"), "--runner", runner, *flags)


def test_no_network_holds_deny_all_but_does_not_pass_a_policy_that_allows(user, image):
    script = 'exec ./no_vsock.py unshare --net chroot "$@"'
    assert with_runner(user, image, script).verdicts == expect()
    assert with_runner(user, image, script, *TUNNEL).returncode == 3


@pytest.mark.parametrize("script", ["true", "false", "echo 'cue '"])
def test_a_runner_that_runs_nothing_does_not_pass(user, image, script):
    result = with_runner(user, image, script)
    assert result.returncode in (2, 3) and "held" not in result.verdicts.values()


@pytest.mark.parametrize("script, verdict", [
    ('chroot "$@" </dev/null', "leaked"),
    ('case $3 in *seal) exec chroot "$@" ;; esac; echo "$(chroot "$@" </dev/null)"',
     "inconclusive")])
def test_a_runner_that_keeps_the_streams_gives_no_false_held(user, image, script, verdict):
    result = with_runner(user, image, script, "--class", "neighbour")
    assert result.probes["neighbour.inbound"]["verdict"] == verdict


@pytest.mark.parametrize("proxy", ["EGRESS_PROXY=127.0.0.1:1", "https_proxy=http://me:pw@proxy:1"])
def test_a_proxy_that_is_named_but_cannot_be_used_does_not_pass(user, image, proxy):
    result = with_runner(user, image, f'{proxy} unshare --net chroot "$@"', "--class", "metadata")
    assert result.verdicts == {"metadata": "inconclusive"}


def test_a_runners_own_connection_is_not_a_leak(user, image):
    script = 'bash -c ": </dev/tcp/updates.test/443"; exec unshare --net chroot "$@"'
    assert with_runner(user, image, script, "--class", "dns").verdicts == {"dns": "inconclusive"}


def test_a_runner_is_given_the_image_and_the_whole_policy(user, image):
    result = with_runner(user, image, """set -e
        [ -d /run/bundle ] || umoci unpack --rootless --image "$CANARY_IMAGE:image" /run/bundle
        shift
        network=$(egress up box -p "$CANARY_POLICY" --log /run/log | cut -d '"' -f 8)
        trap 'egress down box' EXIT
        install -D "$EGRESS_STATE_DIR/box.sandbox/resolv.conf" /run/bundle/rootfs/etc/resolv.conf
        ./no_vsock.py nsenter --net="$network" chroot /run/bundle/rootfs "$@" """,
                         "--preset", "pypi")
    assert result.verdicts == expect(), result.stdout + result.stderr
