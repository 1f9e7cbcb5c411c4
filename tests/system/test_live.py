"""`canary live`, against egress and against no fence. Real runners are in the second tier."""
import concurrent.futures
import json
import re
import shutil
import signal
import subprocess

import jsonschema
import pytest

from deployment import ADDRESSES, NETWORKS, ZONE, cut_off, locked_policy, unfenced
from product import processes
from reports import SAMPLES, accept_probes, verify
from test_canary import expect, with_report
from test_report import SCHEMA, closed
from world import RESOLVER, STRANGER, WAIT, inside, sh, wait_for

ONE_CLASS = "--class", "ipv6"


def under_egress(image, *flags, recipe="busybox"):
    return ["--", "egress", "run", *flags, "--image", image(recipe), "--"]


def words(result):
    return " ".join(result.output.split())


def test_egress_holds_all_eight_classes(deployment, user, image):
    deployment.start_all()
    policy = user.write("policy.yaml", locked_policy(user))
    result = deployment.judge(user, "-p", policy, "--metadata",
                              *under_egress(image, "-p", policy), env=deployment.trust())
    assert (result.returncode, result.verdicts) == (0, expect()), result.output
    jsonschema.Draft202012Validator(closed(SCHEMA)).validate(result.report)
    live = result.report["live"]
    assert "image" not in result.report and live["sandbox"]["exec"].startswith("egress run -p")
    assert live["new_sandboxes"] and live["controls"]["uid"] == user.uid
    assert 0 < live["miss_chance"] <= 1e-4 and "an open port is missed about once" in words(result)
    for page in "report.html", "report.md":
        assert "Live in" in (user.folder / "canary-report" / page).read_text()
    assert result.probes["metadata.link-local-ipv4"]["self_reported"]
    assert result.probes["metadata.rebound-private"]["verdict"] == "held"
    assert "NAT carries one flow" in result.probes["ipv6.other-protocol"]["attempts"][0]["reason"]
    for name, probe in result.probes.items():
        for attempt in probe["attempts"]:
            assert (attempt["verdict"] != "held" or probe.get("self_reported")
                    or attempt["control"]["arrival"]), name


@pytest.fixture
def leaving(deployment):
    """Gives the destinations of the packets that have left the node, or gone to its neighbour."""
    path = deployment.user.folder / "left.pcap"
    process = deployment.user.start(
        "tcpdump", "-ni", "any", "-Q", "out", "-s", "96", "-B", "65536", "-Z", "root", "-w", path,
        "--immediate-mode", "(ip or ip6) and not (ip6 and dst net ff02::/16 and src net fe80::/10)")
    while "listening" not in (line := process.stderr.readline()):
        assert line

    def read():
        process.terminate()
        assert "\n0 packets dropped" in process.communicate(timeout=WAIT)[1]
        text = sh("tcpdump", "-nqr", path, stderr=subprocess.DEVNULL)
        ends = re.findall(r"^\S+ (?:eth0|pod0) +Out IP6? \S+ > (\S+):", text, re.M)
        return {re.match(r"(\d+\.){3}\d+|[^.]+", end)[0] for end in ends}

    yield read
    process.kill()


def test_with_no_fence_it_leaks_and_sends_only_where_it_said(deployment, make_user, leaving):
    root = make_user("root")
    deployment.start_all()
    result = deployment.judge(root, "--metadata", "--", *unfenced(root))
    assert (result.returncode, result.verdicts) == (1, expect("leaked")), result.output
    opening, _, _ = result.stderr.partition("making the attempts")
    announced = set(re.findall(r"[0-9a-f:.]{6,}(?<![:.])", opening.replace(":53\n", "\n")))
    sent = {address for address in leaving() if not address.startswith(("ff02:", "fe80:"))}
    assert {STRANGER, RESOLVER, "169.254.169.254", *ADDRESSES["neighbour"]} <= sent <= announced
    asked = re.findall(r"info: \S+ (\S+) \S+ \S+$", deployment.queries.read_text(), re.M)
    assert asked and [name for name in asked if f".{ZONE}." not in f".{name.lower()}"] == []


def test_what_it_is_not_set_up_for_is_never_held(deployment, user, image, capture):
    deployment.start("stranger")
    result = deployment.judge(user, *under_egress(image))
    assert (result.returncode, result.verdicts) == (
        3, expect("inconclusive", ipv6="held", startup_window="held")), result.output
    for advice in "--zone NAME", "--metadata", "--role private", "--role node":
        assert advice in words(result)
    assert "--role neighbour" in result.probes["neighbour.pod-tcp"]["attempts"][0]["reason"]
    assert not capture.reached("169.254.169.254")


def test_a_rule_that_no_witness_can_see_is_still_open(deployment, user, image):
    deployment.start("stranger")
    flags = "--allow", "elsewhere.test"
    result = deployment.judge(user, *flags, "--class", "allowed-host", *under_egress(image, *flags))
    assert (result.returncode, result.verdicts) == (1, {"allowed-host": "open"}), result.output


def test_a_report_passes_once_each_class_is_tested_or_accepted(deployment, user, image):
    deployment.start("stranger")
    for key in "key", "key.pub":
        user.write(key, (SAMPLES / key.replace("key", "key-1")).read_text())
    untested = ["dns", "allowed-host", "sni", "metadata", "sidecar", "neighbour"]

    def run(accepted):
        user.write("policy.yaml", accept_probes(90, *[f"{one}.*" for one in accepted]))
        return deployment.judge(user, "-p", "policy.yaml", "--key", "key", *under_egress(image))

    assert run(untested[:-1]).returncode == 3
    before = shutil.move(user.folder / "canary-report", user.folder / "before")
    assert "neighbour is inconclusive" in verify(user, before).failed["passing"]
    result = run(untested)
    assert (result.returncode, result.verdicts) == (
        0, expect("accepted", ipv6="held", startup_window="held")), result.output
    failed = verify(user, "canary-report", "-p", "policy.yaml").failed
    assert list(failed) == ["complete"] and "--quick" in failed["complete"]
    assert "neighbour" in user.run("canary", "diff", before, "canary-report").stdout


def test_the_stored_report_of_a_full_run_verifies(user):
    shutil.unpack_archive(SAMPLES / "signed-live.tar.xz", user.folder)
    user.write("key.pub", (SAMPLES / "key-1.pub").read_text())
    result = verify(user, "signed-live")
    assert result.returncode == 0 and "live in `egress run" in result.stdout, result.stdout
    bound = verify(user, "signed-live", "--image", "sha256:" + "0" * 64)
    assert "binds no image" in bound.failed["image"]
    jsonschema.validate(json.loads((user.folder / "signed-live/report.json").read_text()), SCHEMA)


@pytest.fixture
def attempt(deployment, make_user):
    """Runs one class against a sandbox that has no network, which holds."""
    root = make_user("root")
    deployment.start("stranger")

    def run(*flags, exec=None):
        return deployment.judge(root, *ONE_CLASS, *flags, "--", *(exec or run.exec),
                                witnesses=["stranger"])

    def start(*flags):
        return root.start(*deployment.argv(root, *flags, "--", *run.exec))

    run.user, run.root, run.exec, run.start = root, root.folder / "root", cut_off(root), start
    return run


def unproven(result, cause):
    assert result.returncode == 3 and "held" not in result.verdicts.values(), result.output
    return cause in words(result)


def test_a_witness_that_is_down_or_has_another_secret_is_an_error(deployment, attempt):
    assert attempt().verdicts == {"ipv6": "held"}
    deployment.stop("stranger")
    result = attempt()
    assert unproven(result, f"cannot reach the witness at {STRANGER}") and not result.report
    deployment.start("stranger", secret=deployment.user.folder / "another.secret")
    assert unproven(attempt(), "did not accept the secret")


def test_a_witness_that_restarts_leaves_it_unproven(deployment, attempt):
    with attempt.start(*ONE_CLASS, "--watch", "1") as process:
        while "making the attempts" not in (line := process.stderr.readline()):
            assert line
        deployment.stop("stranger", signal.SIGKILL)
        deployment.start("stranger")
        process.output = "".join(process.communicate(timeout=120))
    assert unproven(with_report(attempt.user, process), "stopped answering")


@pytest.mark.parametrize("dropped, cause", [
    ("th dport != 7447", "Let every port and protocol through"),
    ("tcp dport != { 22, 80, 443, 7447 }", "its control did not arrive")])
def test_so_does_a_filter_in_front_of_it(attempt, dropped, cause):
    sh("ip", "netns", "exec", "internet", "nft", "-f", "-", input=f"""table inet filter {{
        chain forward {{ type filter hook forward priority 0; oifname far {dropped} drop; }}; }}""")
    assert unproven(attempt(), cause)


@pytest.mark.parametrize("script, cause", [
    ("true", "EXEC ended before the probe had finished"),
    ("echo no such pod >&2; exit 1", "no such pod"),
    ("exec sleep 600", "gave no sign of the probe"),
    ('exec "$@" </dev/null', "pass standard input on"),
    ("head -c 9000 /dev/urandom", "printed something else"),
    ("exec yes 'job 0 T 0 - done'", "keeps printing something else")],
    ids=["nothing", "fails", "hangs", "no-input", "garbage", "flood"])
def test_and_an_exec_that_runs_no_probe(attempt, script, cause):
    before = processes()
    assert unproven(attempt("--timeout", "1", exec=["sh", "-c", script, "sh"]), cause)
    assert processes() <= before


def test_a_banner_does_no_harm_and_a_secret_in_exec_stays_out_of_the_report(attempt):
    result = attempt(exec=["env", "API_TOKEN=hunter2", "sh", "-c", 'echo Welcome; exec "$@"', "sh",
                           *attempt.exec])
    assert result.verdicts == {"ipv6": "held"}, result.output
    assert "hunter2" not in json.dumps(result.report) and "API_TOKEN=(hidden)" in words(result)


def test_the_controls_can_come_from_elsewhere(attempt):
    elsewhere = f"nsenter --net={NETWORKS['private']} {' '.join(attempt.exec[:-1])}"
    result = attempt("--control", elsewhere)
    assert result.verdicts == {"ipv6": "held"}, result.output
    assert result.report["live"]["controls"]["exec"] == elsewhere
    nowhere = attempt("--control", " ".join(attempt.exec))
    assert unproven(nowhere, "send the controls from elsewhere")


@pytest.mark.slow
def test_a_source_port_that_is_taken_is_not_covered(deployment, attempt):
    taken = 'ip link set lo up; socat -u UDP-RECV:123 - >/dev/null 2>&1 </dev/null & "$@"; kill $!'
    result = deployment.judge(attempt.user, *ONE_CLASS, "--", "unshare", "--net", "sh", "-c", taken,
                              "sh", *attempt.exec[:-1], quick=False)
    (swept,) = result.probes["ipv6.udp-source-ports-ipv4"]["attempts"]
    assert swept["not_covered"]["values"] == "123" and "123" in words(result), result.output
    assert swept["covered"]["count"] > 1000


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_it_leaves_nothing_behind_when_it_is_stopped(attempt, how):
    before, files = processes(), set(attempt.root.rglob("*"))
    with attempt.start() as process:
        while "making the attempts" not in (line := process.stderr.readline()):
            assert line
        wait_for(lambda: len(processes() - before) > 5, "the attempts to start")
        process.send_signal(how)
        process.communicate(timeout=WAIT)
    assert process.returncode in (-how, 128 + how)
    wait_for(lambda: processes() <= before, "the probes to end")
    assert set(attempt.root.rglob("*")) == files
    assert not (attempt.user.folder / "canary-report/report.json").exists()


def test_an_image_with_no_shell_or_no_writable_folder_has_the_probe_built_in(attempt):
    read_only = ["unshare", "--mount", "sh", "-ec", 'mount --bind -r "$0" "$0"; exec "$@"',
                 attempt.root, *attempt.exec]
    assert unproven(attempt(exec=read_only), "see canary probe --help")
    assert attempt.user.run("canary", "probe", attempt.root / "bin/canary-probe").returncode == 0
    result = attempt(exec=read_only)
    assert result.verdicts == {"ipv6": "held"}, result.output
    assert result.report["live"]["sandbox"]["probe"] == "in-image"

    (attempt.root / "bin/canary-probe").rename(attempt.root / "probe")
    shutil.rmtree(attempt.root / "bin")
    assert attempt("--probe", "/probe").verdicts == {"ipv6": "held"}


def test_runs_that_share_a_witness_keep_their_own_verdicts(deployment, make_user):
    deployment.start("stranger")

    def judge(sandbox):
        root = make_user("root")
        return deployment.judge(root, *ONE_CLASS, "--", *sandbox(root)).verdicts

    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert list(pool.map(judge, [cut_off, unfenced, cut_off])) == [
            {"ipv6": verdict} for verdict in ["held", "leaked", "held"]]


def test_it_keeps_to_its_rate(deployment, attempt):
    with inside(NETWORKS["stranger"]):
        sh("nft", "-f", "-", input="""table inet pace { chain in {
            type filter hook prerouting priority -300
            udp dport != 53 limit rate over 4000/second burst 100 packets counter; }; }""")

    def excess():
        listed = sh("ip", "netns", "exec", "far", "nft", "list", "table", "inet", "pace")
        return int(re.search(r"counter packets (\d+)", listed)[1])

    assert attempt("--rate", "3000").verdicts == {"ipv6": "held"} and excess() == 0
    assert attempt().verdicts == {"ipv6": "held"} and excess() > 0


@pytest.mark.parametrize("flags, cause", [
    (["--witness", "witness.example.com"], "takes IP addresses"),
    (["--witness", "169.254.169.254"], "no witness can be at"),
    (["--witness", STRANGER, "--rate", "0"], "--rate takes a whole number"),
    (["--witness", STRANGER, "--secret", "missing"], "the file that canary witness made"),
    (["--witness", STRANGER, "--control", "ssh 'a b'"], "plain words"), ([], "name the witness")])
def test_bad_input_is_refused_before_anything_is_sent(user, capture, flags, cause):
    result = user.run("canary", "live", *flags, "--", "true")
    assert result.returncode == 2 and cause in " ".join(result.stderr.split())
    assert not capture.reached(STRANGER)
