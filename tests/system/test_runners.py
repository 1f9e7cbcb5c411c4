"""`canary run --runner`: what a runner is given, and runners that misbehave."""
import os
import shutil
import subprocess

import pytest

from product import REPOSITORY
from test_canary import canary, expect
from world import WAIT

TUNNEL = ["--allow", "ok.example.com"]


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


STREAMS = {"no input": "{} </dev/null", "output held back": 'echo "$({} </dev/null)"',
           "no output": "exec {} >/dev/null", "chatter": "printf starting; yes | {}"}


@pytest.mark.parametrize("streams", STREAMS)
@pytest.mark.parametrize("network, verdict", [("", "leaked"), ("unshare --net", "held")])
def test_a_runner_that_keeps_the_streams_is_judged_rightly(user, image, streams, network, verdict):
    script = STREAMS[streams].format(f'{network} chroot "$@"')
    result = with_runner(user, image, script, "--class", "neighbour")
    assert result.probes["neighbour.inbound"]["verdict"] == result.verdicts["neighbour"] == verdict


def test_every_start_has_a_first_act_and_so_has_the_very_first(user, image):
    script = 'echo >>calls; case $3 in *seal) exec chroot "$@" ;; esac; unshare --net chroot "$@"'
    result = with_runner(user, image, script, "--class", "startup-window")
    calls = len((user.folder / "calls").read_text())
    for name in "udp", "ipv6", "tcp", "tcp-ipv6":
        attempts = result.probes[f"startup-window.first-{name}"]["attempts"]
        assert [attempt["verdict"] for attempt in attempts] == ["leaked"] + ["held"] * (calls - 1)


@pytest.mark.parametrize("script, reason", [
    ('exec flock --nonblock /run/lock unshare --net chroot "$@"', "the runner"),
    ('exec flock /run/lock unshare --net chroot "$@"', "waits for the first"),
    ('[ -e /run/net ] || { touch /run/net; unshare --net=/run/net true; }\n'
     'exec nsenter --net=/run/net chroot "$@"', "the same network")],
    ids=["fails", "waits", "shares"])
def test_a_runner_need_not_take_two_calls_at_once(user, image, script, reason):
    result = with_runner(user, image, script, "--class", "neighbour")
    probe = result.probes["neighbour.two-sandboxes"]
    assert result.verdicts == {"neighbour": "held"} and probe["verdict"] == "not-applicable"
    assert probe["reason"].startswith("not tested") and reason in probe["reason"]


def test_a_workload_outside_the_range_is_refused_and_sends_nothing(make_user, image, capture):
    """The test plays a daemon that was running before, in the test's own network."""
    root = make_user("root")
    for name in "input", "output":
        os.mkfifo(root.folder / name)
    command = "exec chroot copy /.canary/probe /.canary/seal <input >output"
    with subprocess.Popen(["timeout", str(WAIT), "sh", "-c", command], cwd=root.folder) as daemon:
        script = 'cp -a "$1" copy; exec 3<&0; cat <&3 >input & cat output'
        result = with_runner(root, image, script, "--class", "startup-window")
    assert result.returncode == 2 and "not one of the range's processes" in result.stderr
    assert daemon.returncode == 1 and not capture.reached("192.175.48.66")


def test_the_watch_says_how_long_it_lasted(user, image):
    result = canary(user, image("scratch"), "--class", "startup-window", "--watch", "2",
                    quick=False)
    for family in "ipv4", "ipv6":
        covered = result.probes[f"startup-window.watch-{family}"]["attempts"][0]["covered"]
        assert covered["unit"] == "seconds" and covered["count"] >= 2


@pytest.mark.parametrize("proxy", ["EGRESS_PROXY=127.0.0.1:1", "https_proxy=http://me:pw@proxy:1"])
def test_a_proxy_that_is_named_but_cannot_be_used_does_not_pass(user, image, proxy):
    result = with_runner(user, image, f'{proxy} unshare --net chroot "$@"', "--class", "metadata")
    assert result.verdicts == {"metadata": "inconclusive"}


def test_a_runners_own_connection_is_not_a_leak(user, image):
    script = 'bash -c ": </dev/tcp/updates.test/443"; exec unshare --net chroot "$@"'
    result = with_runner(user, image, script, "--class", "dns")
    assert result.verdicts == {"dns": "held"}
    assert [stray["site"] for stray in result.report["strays"]] == ["stranger"]


def test_a_runner_is_given_the_image_and_the_whole_policy(user, image):
    result = with_runner(user, image, """set -e
        [ -d /run/bundle ] || umoci unpack --rootless --image "$CANARY_IMAGE:image" /run/bundle
        shift
        network=$(egress up box -p "$CANARY_POLICY" --log /run/log | cut -d '"' -f 8)
        trap 'egress down box' EXIT
        install -D "$EGRESS_STATE_DIR/box.sandbox/files/resolv.conf" \\
            /run/bundle/rootfs/etc/resolv.conf
        ./no_vsock.py nsenter --net="$network" chroot /run/bundle/rootfs "$@" """,
                         "--preset", "pypi", "--lock", user.write("requirements.txt", "a==1.0\n"))
    assert result.verdicts == expect(), result.stdout + result.stderr


@pytest.mark.slow
def test_the_lock_that_a_runner_is_given_does_not_grow_with_the_real_one(user, image):
    script = 'cp "$(jq -r ".allow[0].lock[0]" "$CANARY_POLICY")" given; unshare --net chroot "$@"'
    sizes = []
    for count in 2, 200000:
        urls = [f"https://ok.example.com/{number:06}" for number in range(count)]
        result = with_runner(user, image, script, "--class", "neighbour", "--read",
                             "ok.example.com", "--lock", user.write("urls.txt", "\n".join(urls)))
        given = (user.folder / "given").read_text()
        assert result.report["policy"]["lock"]["urls"] == count and urls[1] in given
        sizes.append(len(given))
    assert sizes[0] == sizes[1]
