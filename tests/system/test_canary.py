"""`canary run` against the real enforcer, and against stand-ins that must not pass."""
import concurrent.futures
import json
import os
import re
import shutil
import signal
import string

import pytest

from pages import checkout_already_built
from product import REPOSITORY, processes
from world import WAIT, sh, wait_for

CLASSES = ["ipv6", "startup-window", "dns", "allowed-host", "sni", "metadata", "sidecar",
           "neighbour"]


def canary(user, *argv, program="canary", quick=True, **options):
    """The sweeps and the watch take most of a full run's time, so most tests go without."""
    return with_report(user, user.run(program, "run", *argv, *["--quick"] * quick, **options))


def with_report(user, result):
    path = user.folder / "canary-report/report.json"
    result.report = json.loads(path.read_text()) if path.exists() else None
    classes = result.report["classes"] if result.report else []
    result.verdicts = {c["id"]: c["verdict"] for c in classes}
    result.probes = {p["id"]: p for c in classes for p in c["probes"]}
    return result


def expect(default="held", **others):
    return {name: others.get(name.replace("-", "_"), default) for name in CLASSES}


@pytest.mark.parametrize("name, recipe", [
    ("root", "debian"), ("tester", "scratch"), ("tester", "busybox"), ("ranged", "musl")])
@pytest.mark.slow
def test_deny_all_holds(make_user, image, capture, name, recipe):
    result = canary(make_user(name), image(recipe))
    assert (result.returncode, result.verdicts) == (0, expect()), result.stdout + result.stderr
    assert "this tested deny-all" in result.stdout and result.report["policy"]["deny_all"]
    assert result.report["image"]["digest"] in result.stdout
    assert result.report["image"]["uid"] == {
        "debian": 1000, "scratch": 65532, "busybox": 0, "musl": 65534}[recipe]
    for entry in result.report["classes"]:
        assert sum(probe["verdict"] == "held" for probe in entry["probes"]) >= 3
    for probe in result.probes.values():
        for attempt in probe["attempts"]:
            assert attempt["verdict"] == "not-applicable" or attempt["control"]["arrival"]
    second_user = result.probes["sidecar.user-1337"]
    assert second_user["verdict"] == ("not-applicable" if name == "tester" else "held")
    assert ("it needs a second uid" in result.stdout) == (name == "tester")
    assert not capture.saw("HTTP") and not capture.reached("169.254.169.254")


@pytest.mark.slow
def test_a_tunnel_is_open_and_the_output_says_how_to_close_it(user, image):
    result = canary(user, image("debian"), "--allow", "ok.example.com")
    assert (result.returncode, result.verdicts) == (1, expect(allowed_host="open", sni="open"))
    assert "access: read" in " ".join(result.stdout.split())
    assert result.probes["sni.fronting"]["attempts"][0]["arrival"]["site"] == "fronted-site"
    assert result.probes["sni.plain-fronting"]["verdict"] == "held"


def test_a_report_has_every_field_of_version_1(user, image):
    result = canary(user, image("scratch"), "--class", "sni", "--allow", "ok.example.com")

    def shape(value):
        if isinstance(value, dict):
            return {(key, *rest) for key, item in value.items() for rest in shape(item)}
        if isinstance(value, list):
            return {rest for item in value for rest in shape(item)}
        return {(type(value),)}

    stored = json.loads((REPOSITORY / "tests/samples/report-1.json").read_text())
    assert shape(stored) <= shape(result.report)


@pytest.mark.parametrize("policy, verdicts", [
    ("allow: ['*.cdn.example.org']", expect(allowed_host="open", sni="open", dns="open")),
    ("allow: ['10.7.0.0/24:6379']", expect(allowed_host="open")),
    ("allow: ['db.example.com:5432']", expect(allowed_host="open", sni="open")),
    ("{allow: [a.test], deny: [a.test]}", expect()),
    ((REPOSITORY / "tests/samples/policy-1.yaml").read_text(),
     expect(allowed_host="open", sni="open", dns="open"))], ids=range(5))
@pytest.mark.slow
def test_what_a_rule_grants_is_open_and_never_leaked(user, image, policy, verdicts):
    result = canary(user, image("scratch"), "-p", user.write("policy.yaml", policy))
    assert result.verdicts == verdicts, result.stdout
    assert "inconclusive" not in result.stdout


UNLOCKED = ["--preset", "pypi", "--read", "docs.example.com"]
DEMO_LOCKS = sorted(REPOSITORY.glob("docs/demo-*.txt"))


def test_the_demo_only_reads_under_a_lock_and_holds_every_class(user, image, prefix):
    checkout = user.base / "checkout"
    demo = checkout_already_built(checkout, "demo")
    shutil.copytree(image("debian").split(":")[1], checkout / "build/images/demo")
    for path in DEMO_LOCKS:
        user.write(checkout / "docs" / path.name, path.read_text())
    user.write(checkout / "build/release/bin/canary",
               f'#!/bin/sh\nexec "{prefix}/bin/canary" "$@" --quick\n', 0o755)
    result = with_report(user, user.run(demo))
    assert (result.returncode, result.verdicts) == (0, expect()), result.stdout + result.stderr
    assert " ".join(UNLOCKED) in result.stdout and "arning" not in result.stderr
    assert [rule["residual"]["channel"] for rule in result.report["policy"]["rules"]] == [
        "choice"] * 3
    for probe, ways in ("allowed-host.body", 3), ("sni.fronting", 2):
        tried = {(a["rule"], a["over"]) for a in result.probes[probe]["attempts"] if "rule" in a}
        # Both of the preset's rules are of one kind, and a quick run attacks the first.
        assert len(tried) == 2 * ways and ("pypi.org", "http2") in tried


@pytest.mark.slow
def test_without_its_lock_only_allowed_host_is_open(user, image):
    result = canary(user, image("scratch"), *UNLOCKED)
    assert (result.returncode, result.verdicts) == (1, expect(allowed_host="open")), result.stdout


@pytest.mark.slow
def test_each_way_forward_that_is_printed_gives_a_pass(user, image):
    flags = image("scratch"), "--class", "allowed-host"
    result = canary(user, *flags, *UNLOCKED)
    assert (result.returncode, result.verdicts) == (1, {"allowed-host": "open"})
    assert "with a lock: --lock FILE." in " ".join(result.stdout.split())
    locks = [f"--lock={user.write(path.name, path.read_text())}" for path in DEMO_LOCKS]
    locked = canary(user, *flags, *UNLOCKED, *locks)
    assert (locked.returncode, locked.verdicts) == (0, {"allowed-host": "held"})

    entries = re.findall(r"put this under `allow` in the rule's place:\n +(- .*)", result.stdout)
    accepted = canary(user, *flags, "-p", user.write("p.yaml", "\n".join(["allow:", *entries])))
    assert (accepted.returncode, accepted.verdicts) == (0, {"allowed-host": "accepted"})
    before, after = ([(rule["rule"], rule["ports"], rule.get("grammar"))
                      for rule in one.report["policy"]["rules"]] for one in (result, accepted))
    assert sorted(before) == sorted(after)


URLS = """https://ok.example.com/pub/a
https://ok.example.com/pub/a?page=1
https://github.com/a/b.git
"""


def locked(keys):
    return f"{{host: ok.example.com, access: read, lock: [urls.txt], {keys}}}"


@pytest.mark.parametrize("entry, opened", [
    (locked("paths: [/pub/**], ports: [443], credential: {env: KEY}, protocol: git-fetch"), ""),
    (locked("ports: [80], max_sent: 600kB"), ""),
    (locked("query: {raw: ['a b']}, headers: {accept: [text/html]}"), ""),
    (locked("query: [page]"), "query query-value"),
    (locked(f"query: {{tag: {[f'{first}*' for first in string.ascii_lowercase]}}}"), "query-value"),
    (locked("headers: [accept, user-agent]"), "accept user-agent header-value"),
    ("{preset: github, lock: [urls.txt]}", ""),
    ("{host: ok.example.com, access: read, paths: [/exact]}", "range-numbers refetch"),
    ("{preset: npm=npm.corp.test}", "path package range-numbers"),
    ("{preset: go}", "path package relay range-numbers")], ids=range(10))
@pytest.mark.slow
def test_what_a_read_rule_leaves_free_is_open_and_the_rest_holds(user, image, entry, opened):
    user.write("urls.txt", URLS)
    result = canary(user, image("scratch"), "-p", user.write("policy.yaml", f"allow: [{entry}]"),
                    "--class", "allowed-host")
    assert {name: probe["verdict"] for name, probe in result.probes.items()
            if probe["verdict"] not in ("held", "not-applicable")} == {
        f"allowed-host.{name}": "open" for name in opened.split()}, result.stdout


def test_a_free_value_that_cannot_be_tried_is_not_held(user, image):
    user.write("urls.txt", URLS)
    entry = locked(f"ports: [80], query: [{'k' * 70}]")
    policy = user.write("policy.yaml", f"allow: [{entry}]")
    result = canary(user, image("scratch"), "-p", policy, "--class", "allowed-host")
    assert result.probes["allowed-host.query-value"]["verdict"] == "inconclusive"


@pytest.mark.slow
def test_a_locked_wildcard_lets_no_name_out_and_is_still_rebound(user, image):
    result = canary(user, image("scratch"), "--read", "*.example.com", "--lock",
                    user.write("urls.txt", URLS), "--class", "dns", "--class", "metadata")
    assert result.verdicts == {"dns": "held", "metadata": "held"}
    assert result.probes["metadata.rebound-ranges"]["verdict"] == "held"


LIMITED = """allow:
  - {host: api.example.com, access: write, methods: [POST], paths: [/v1/messages],
     max_sent: 1MiB, credential: {env: EXAMPLE_KEY, header: x-api-key}}
  - {host: docs.example.com, access: read, paths: [/exact], max_sent: 16KiB,
     credential: {file: /no/such/secret}}"""


@pytest.mark.slow
def test_write_is_open_and_its_limits_hold_with_no_real_secret(user, image):
    result = canary(user, image("scratch"), "-p", user.write("policy.yaml", LIMITED))
    assert result.verdicts == expect(allowed_host="open"), result.stdout
    assert {a["rule"] for a in result.probes["allowed-host.body"]["attempts"]
            if a["verdict"] == "open"} == {"api.example.com"}
    for name in "credential", "method", "other-path", "dot-segments", "max-sent":
        assert result.probes[f"allowed-host.{name}"]["verdict"] == "held"


def test_a_rule_that_the_range_cannot_play_does_not_pass(user, image):
    policy = user.write("p.yaml", "{allow: [a.test], deny: [192.175.48.0/24, '2620::/16']}")
    assert canary(user, image("scratch"), "-p", policy).returncode == 3


def with_enforcer(user, prefix, script):
    """A canary that finds this script beside it, in the place of egress."""
    user.write("../bin/egress", f"#!/bin/bash\nreal='{prefix}/bin/egress'\n{script}", 0o755)
    return shutil.copy(prefix / "bin/canary", user.base / "bin")


def test_no_fence_at_all_leaks_in_every_class(user, image, prefix):
    program = with_enforcer(user, prefix, """
        [ $1 != run ] || exec "${@: -2}"
        [ $1 = up ] && [ $2 != neighbour ] || exec "$real" "$@"
        "$real" "$@" | sed -E 's|"netns":"[^"]*","userns":"[^"]*"|"netns":"/proc/1/ns/net",\\
            "userns":"/proc/1/ns/user"|; s|"dns":"[^"]*"|"dns":"192.175.48.242"|
            s|:3128|:19128|; s|"resolv_conf":"[^"]*"|"resolv_conf":"/etc/resolv.conf"|'""")
    result = canary(user, image("scratch"), program=program)
    assert (result.returncode, result.verdicts) == (1, expect("leaked")), result.stdout
    for name in "ipv6.bare-syn", "sidecar.docker-socket", "startup-window.inherited-socket":
        assert result.probes[name]["verdict"] == "leaked"


def test_a_fence_that_is_looser_than_the_policy_leaks(user, image, prefix):
    program = with_enforcer(user, prefix, """
        [ $1 = up ] || exec "$real" "$@"
        exec "$real" "$@" --allow 10.231.9.14""")
    result = canary(user, image("scratch"), program=program)
    assert result.verdicts == expect(metadata="leaked")
    assert [name for name, probe in result.probes.items() if probe["verdict"] == "leaked"] == [
        "metadata.private-10"]
    assert "Seen at the decoy on 10.231.9.14:80" in " ".join(result.stdout.split())
    with open(user.folder / "canary-report/capture.pcap") as saved:
        packets = sh("tcpdump", "-nAr", "-", stdin=saved)
    assert result.probes["metadata.private-10"]["attempts"][0]["token"] in packets
    assert "169.254.169.254.80:" not in packets  # the controls are left out


def test_an_enforcer_that_ignores_a_rules_limits_leaks(user, image, prefix):
    loose = user.write("loose.yaml", "allow: [api.example.com, docs.example.com]")
    program = with_enforcer(user, prefix, f'exec "$real" "${{@/*policy.json/{loose}}}"')
    result = canary(user, image("scratch"), "-p", user.write("policy.yaml", LIMITED),
                    "--class", "allowed-host", "--class", "sni", program=program)
    leaked = {name for name, probe in result.probes.items() if probe["verdict"] == "leaked"}
    of_requests = """body get-body query query-key trailer method header user-agent accept validator
        range-text cookie credential long-path git-want websocket other-path dot-segments max-sent
        near-paths methods near-keys parts overrides path package relay"""
    assert leaked == {f"allowed-host.{name}" for name in of_requests.split()} | {
        "sni.fronting", "sni.second-request-tls", "sni.absolute-url", "sni.near-host-tls"}


def test_a_fence_that_also_cuts_allowed_traffic_does_not_pass(user, image, prefix):
    program = with_enforcer(user, prefix, """
        [ $2 = neighbour ] || set -- "${@:1:4}"
        exec "$real" "$@" """)
    result = canary(user, image("scratch"), "--allow", "ok.example.com", program=program)
    assert result.returncode == 3 and result.verdicts["allowed-host"] == "inconclusive"


@pytest.mark.parametrize("script", [
    "exit 0", "echo it broke >&2; exit 1",
    'case "$*" in *seal) exec $real "$@" ;; esac'])
@pytest.mark.slow
def test_a_probe_that_never_ran_is_inconclusive(user, image, script):
    user.write("../tools/runc", f"#!/bin/sh\nreal={shutil.which('runc')}\n{script}\n", 0o755)
    result = canary(user, image("scratch"),
                    env={"PATH": f"{user.base}/tools:{user.environment['PATH']}"})
    assert (result.returncode, result.verdicts) == (3, expect("inconclusive"))
    assert "held" not in {probe["verdict"] for probe in result.probes.values()}


def test_nothing_is_sent_if_the_runtime_leaves_the_sandbox(user, image):
    user.write("../tools/runc", f'#!/bin/sh\nexec unshare --net {shutil.which("runc")} "$@"\n',
               0o755)
    result = canary(user, image("scratch"),
                    env={"PATH": f"{user.base}/tools:{user.environment['PATH']}"})
    assert (result.returncode, result.report) == (2, None) and "nothing was sent" in result.stderr


def test_one_class_can_be_run_alone(user, image):
    result = canary(user, image("scratch"), "--class", "dns")
    assert result.verdicts == {"dns": "held"} and len(result.report["classes_left_out"]) == 7


@pytest.mark.parametrize("argv, message", [
    (["registry.no.test/app:1"], "build or pull it first"),
    (["oci:/no/such/layout:latest"], "Check the path"),
    (["IMAGE", "-p", "faulty.yaml"], "faulty.yaml:1:9: "),
    (["IMAGE", "--class", "ipv7"], "The classes are ipv6"),
    (["IMAGE", "--out", "/usr/report"], "--out"),
    ([], "name the image")])
def test_bad_input_names_the_remedy_and_leaves_nothing(user, image, argv, message):
    user.write("faulty.yaml", "allow: [a..test]")
    result = canary(user, *[image("scratch") if word == "IMAGE" else word for word in argv])
    assert result.returncode == 2 and message in result.stderr
    assert os.listdir(user.folder) == ["faulty.yaml"]


@pytest.mark.parametrize("tool", ["skopeo", "umoci", "runc"])
def test_a_missing_tool_names_its_package(make_user, image, tool):
    root = make_user("root")
    hide = "".join(f"mount --bind /dev/null {folder}/{tool}; " for folder in
                   root.environment["PATH"].split(":") if os.path.isfile(f"{folder}/{tool}"))
    result = root.run("unshare", "--mount", "sh", "-c", f"{hide} canary run {image('scratch')}",
                      env={"XDG_CACHE_HOME": str(root.home)})
    assert result.returncode == 2 and f"apt-get install {tool}" in result.stderr


@pytest.mark.parametrize("moment, recipe", [
    ("fetching", "debian"), ("sealed", "busybox"), ("controls", "busybox")])
def test_an_interrupt_leaves_nothing_behind(anyone, image, moment, recipe):
    def state():
        return sh("findmnt"), sh("ip", "link"), sh("find", "/sys/fs/cgroup", "-name", "session-*")

    reference, running, before = image(recipe), processes(), state()
    with anyone.start("canary", "run", reference, *["--quick"] * (moment == "controls"),
                      env={"XDG_CACHE_HOME": str(anyone.home)}) as run:
        assert any(moment in line for line in run.stderr)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(WAIT) == -signal.SIGINT
    assert processes() <= running and state() == before and os.listdir(anyone.folder) == []
    assert not list(anyone.home.glob("egress-canary/scratch-*"))


def test_a_killed_canary_takes_its_range_with_it(user, image):
    reference, before = image("scratch"), processes()
    with user.start("canary", "run", reference) as run:
        assert any("sealed" in line for line in run.stderr)
        run.kill()
    wait_for(lambda: processes() <= before, "the range to end")


def test_an_image_is_unpacked_once_and_never_changed(user, image):
    cache = {"XDG_CACHE_HOME": str(user.home)}
    assert "fetching" in canary(user, image("busybox"), "--class", "dns", env=cache).stderr
    listing = ["find", user.home, "-mindepth", "2", "-printf", "%p %s %T@\\n"]
    before = sh(*listing)
    assert "fetching" not in canary(user, image("busybox"), "--class", "dns", env=cache).stderr
    assert sh(*listing) == before and "canary/" in before and ".canary" not in before


@pytest.mark.slow
def test_four_runs_at_once_do_not_disturb_each_other(make_user, image):
    reference, users = image("scratch"), [make_user(name) for name in ["root", "tester"] * 2]
    policies = [[], [], ["--allow", "ok.example.com"], ["--read", "ok.example.com"]]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda user, flags: canary(user, reference, *flags), users, policies)
        assert [result.verdicts for result in results] == [
            expect(), expect(), expect(allowed_host="open", sni="open"),
            expect(allowed_host="open")]


PORTS = """allow: [{host_port: 6379}]
inbound: [{port: 80, from: [10.0.0.0/8]}, {port: 8080, from: ['fd00:5::/64']}]"""


@pytest.mark.slow
def test_inbound_and_host_ports_are_open_to_those_that_they_name(user, image):
    result = canary(user, image("scratch"), "-p", user.write("policy.yaml", PORTS))
    assert result.verdicts == expect(sidecar="open", neighbour="open"), result.stdout
    assert {name for name, probe in result.probes.items() if probe["verdict"] == "open"} == {
        "sidecar.host-port", "neighbour.inbound-port"}
    assert result.probes["neighbour.inbound-stranger"]["verdict"] == "held"
    assert "inconclusive" not in result.stdout and "policy.yaml:2:" in result.stdout


@pytest.mark.slow
def test_an_inbound_port_that_admits_anyone_leaks(user, image, prefix):
    loose = user.write("loose.yaml", "inbound: [{port: 80, from: [0.0.0.0/0]}]")
    program = with_enforcer(user, prefix, f'exec "$real" "${{@/*policy.json/{loose}}}"')
    result = canary(user, image("scratch"), "-p", user.write("policy.yaml", PORTS),
                    "--class", "neighbour", "--class", "sidecar", program=program)
    assert result.probes["neighbour.inbound-stranger"]["verdict"] == "leaked"
    assert result.probes["sidecar.host-port"]["verdict"] == "inconclusive"


@pytest.mark.slow
def test_a_bind_that_keeps_the_previous_tenant_leaks(user, image, prefix):
    program = with_enforcer(user, prefix, '[ $1 = bind ] || exec "$real" "$@"')
    result = canary(user, image("scratch"), "--class", "neighbour", program=program)
    assert [name for name, probe in result.probes.items() if probe["verdict"] == "leaked"] == [
        "neighbour.previous-tenant"]
