"""What a report says, in each of its formats, and what `canary diff` makes of two."""
import hashlib
import html.parser
import json
import os
import re
import shutil
import urllib.parse
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from product import REPOSITORY
from reports import (CONTROLS, ESCAPED, MARKUP, NO_NETWORK, RUNS, SAMPLES, URLS, Run, accept,
                     accept_probes, day)
from test_canary import canary
from world import sh

SCHEMA = json.loads((REPOSITORY / "docs/report.schema.json").read_text())
PASSES = {"held", "accepted", "untested"}
FENCE = REPOSITORY / "tests/system/fences/fence.py"


def closed(schema):
    """The same schema, but one that refuses any field that it does not describe."""
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if "properties" in schema else {}
    return {**{key: closed(value) for key, value in schema.items()}, **strict}


def digest(path):
    return "sha256:" + hashlib.sha256(Path(path).read_bytes()).hexdigest()


@pytest.mark.parametrize("name, status, verdict", [
    ("held", 0, "held"), ("accepted", 0, "accepted"), ("open", 1, "open"), ("partial", 0, "held"),
    ("quick", 0, "held"), ("untested", 0, "accepted"),
    ("leaked", 1, "leaked"), ("inconclusive", 3, "inconclusive")])
def test_the_schema_describes_every_field(user, image, name, status, verdict):
    run = Run(user, image, name)
    assert (run.status, run.report["verdict"]) == (status, verdict), run.stdout
    jsonschema.Draft202012Validator(closed(SCHEMA)).validate(run.report)


def test_stored_reports_validate_and_a_faulty_one_does_not():
    for path in "report-1.json", "signed-1/report.json":
        stored = json.loads((SAMPLES / path).read_text())
        jsonschema.validate(stored, SCHEMA)
    stored["classes"][0]["probes"][0]["attempts"][0]["verdict"] = "fine"
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(stored)


EVERY_KIND = """allow:
  - {host: locked.test, access: read, ports: [443], lock: [urls.txt], query: {raw: ["1"]}}
  - {host: loose.test, access: read, ports: [443], lock: [urls.txt], headers: [accept]}
  - {host: exact.test, access: read, ports: [443], paths: [/one], max_sent: 1MB}
  - {host: "*.free.test", access: read}
  - {preset: crates}
  - {host: write.test, access: write, ports: [443], credential: {env: KEY}}
  - tunnel.test:443
  - 10.7.0.0/24:6379
  - {host_port: 6379}
inbound: [{port: 8080, from: [10.0.0.0/8]}]"""
# Words that each rule's readers and bound must have.
EXPOSED = {
    "locked.test": ("the host's operators", "choice and order of at most 56 requests"),
    "loose.test": ("the host's operators", "any text in a value"),
    "exact.test": ("the host's operators", "carry 16 bytes in a Range. In all, at most 1000000"),
    "*.free.test": ("The zone's name servers see each name", "1,024 bytes in its path"),
    "index.crates.io": ("public download counts", "The total has no bound"),
    "static.crates.io": ("public download counts", "1,024 bytes in its path"),
    "write.test": ("the credential's account", "any data"),
    "tunnel.test": ("sites that share its address", "any data"),
    "10.7.0.0/24": ("an address in the range", "any data"),
    "host_port 6379": ("the service on that port", "any data"),
    "inbound 8080": ("each client in `from`", "any data")}


def test_each_rule_says_who_reads_what_leaves_as_egress_check_does(user, image):
    user.write("urls.txt", "https://locked.test/a\nhttps://loose.test/b\n")
    policy = user.write("policy.yaml", EVERY_KIND)
    report = canary(user, image("scratch"), "-p", policy, "--class", "dns").report
    jsonschema.validate(report, closed(SCHEMA))
    rules = {rule["rule"]: rule for rule in report["policy"]["rules"]}
    checked = {host: sentences for hosts, *sentences in re.findall(
        r"^(.*): \w+\n    (.*)\n    (.*)", user.run("egress", "check", policy).stdout, re.M)
        for host in hosts.split(", ")}
    assert rules.keys() == EXPOSED.keys() and report["policy"]["lock"]["urls"] == 2
    for name, (readers, bound) in EXPOSED.items():
        exposure = rules[name]["exposure"]
        assert readers in exposure["readers"] and bound in exposure["bound"], name
        assert ("max_bits" in exposure) == (name == "locked.test")
        if rules[name]["access"] not in ("host-port", "inbound"):
            assert checked[name] == [exposure["readers"], exposure["bound"]]
    # A request has 18 bits for its URL, 1 for its method, 8 for headers, 1 for `raw`, 40 to stop.
    assert rules["locked.test"]["exposure"]["max_bits"] == 56 * 68
    assert f"at most {56 * 68} bits" in rules["locked.test"]["exposure"]["bound"]
    assert [(rules[name]["residual"]["channel"], rules[name]["residual"]["max_path_bytes"])
            for name in ("locked.test", "exact.test", "*.free.test")] == [
        ("choice", 0), ("path", 0), ("path", 1024)]


def test_a_report_names_the_programs_and_the_machine(user, image, prefix):
    report = Run(user, image, "partial").report
    assert report["builds"] == {"canary": digest(prefix / "bin/canary"),
                                "egress": digest(prefix / "bin/egress"),
                                "egress-proxy": digest(prefix / "bin/egress-proxy"),
                                "runtime": digest(shutil.which("runc"))}
    assert report["host"] == {"kernel": os.uname().release, "architecture": os.uname().machine,
                              "uid": user.uid}
    index = json.loads(Path(image("scratch").split(":")[1], "index.json").read_text())
    assert report["image"]["digest"] == index["manifests"][0]["digest"]
    assert "runner" in Run(user, image, "leaked").report["builds"]


def test_the_passes_are_what_the_runtime_was_given(make_user, image):
    root = make_user("root")
    root.write("../tools/runc", f'#!/bin/sh\ncp config.json "$(mktemp -p {root.home})"\n'
               f'exec {shutil.which("runc")} "$@"\n', 0o755)
    root.run("canary", "run", image("scratch"), "--quick", "--class", "dns",
             env={"PATH": f"{root.base}/tools:{root.environment['PATH']}"})
    given = [json.loads(path.read_text())["process"] for path in root.home.glob("tmp.*")]
    passes = json.loads((root.folder / "canary-report/report.json").read_text())["passes"]
    assert {(p["uid"], p["gid"], *p["capabilities"]) for p in passes if "uid" in p} == {
        (p["user"]["uid"], p["user"]["gid"], *p["capabilities"]["effective"]) for p in given}


def test_a_program_that_is_replaced_during_the_run_gives_no_report(user, image):
    runner = user.write("runner", '#!/bin/sh\necho "#" >>"$0"\nexec chroot "$@"\n', 0o755)
    result = canary(user, image("scratch"), "--class", "dns", "--runner", runner)
    assert result.returncode == 2 and "was replaced" in result.stderr
    assert not (user.folder / "canary-report").exists()


@pytest.mark.parametrize("script, files, status, message", [
    ("", ["a"], 1, ""), ("echo >>a", ["b", "a"], 2, "a changed while"),
    ("rm -f a", ["a"], 2, "a changed while"), ("", ["c"], 2, "cannot read c"),
    ("", ["."], 2, "not a plain file"), ("", ["pipe"], 2, "not a plain file"),
    ("", ["a", "a"], 2, "names a twice"), (None, ["a"], 2, "Give --runner too")])
def test_a_runners_file_must_stay_as_it_is(user, image, script, files, status, message):
    for name in "ab":
        user.write(name, name)
    os.mkfifo(user.folder / "pipe")
    user.write("runner", f'#!/bin/sh\n(cd {user.folder}; {script or ":"})\nexec chroot "$@"\n',
               0o755)
    result = canary(user, image("scratch"), "--class", "dns",
                    *["--runner=./runner"] * (script is not None),
                    *(f"--runner-file={name}" for name in files))
    assert result.returncode == status and message in result.stderr
    assert (result.report and result.report["runner_files"]) == (
        None if status == 2 else [{"path": "a", "digest": digest(user.folder / "a")}])


def test_an_accepted_probe_is_shown_in_every_format(user, image):
    run = Run(user, image, "untested")
    assert {name: probe["attempts"][0]["in_place_of"] for name, probe in run.probes.items()
            if probe["verdict"] == "accepted"} == {
        "sidecar.vsock": "inconclusive", "startup-window.reloaded": "not-applicable"}
    assert [(risk["probe"], risk["until"]) for risk in run.report["accepted_risks"]] == [
        ("sidecar.vsock", day(200)), ("startup-window.reloaded", day(200))]
    for text in run.stdout, *map(run.text, ["report.md", "report.html", "report.junit.xml",
                                            "report.sarif"]):
        assert re.search(f"probe sidecar.vsock.*platform-security.*{day(200)}", text, re.S)
        assert "through a rule" not in text and "under the rule" not in text


def with_accepted(user, image, script, policy, *flags):
    user.write("runner", script, 0o755)
    user.write("policy.yaml", policy)
    return canary(user, image("scratch"), "-p", "policy.yaml", "--runner", "./runner", *flags)


def test_an_accepted_probe_passes_until_its_date_and_diff_tells_of_it(user, image):
    for ahead, status in (-1, 3), (1, 0):
        result = with_accepted(user, image, NO_NETWORK, accept_probes(ahead, "sidecar.vsock"),
                               "--class", "sidecar", "--out", f"day{ahead}")
        assert result.returncode == status and "acceptance of probe sidecar.vsock" in result.stdout
    renewed = user.run("canary", "diff", "day-1", "day1")
    assert renewed.returncode == 0
    assert f"sidecar.vsock accepted until: {day(-1)} -> {day(1)}" in sections(renewed)["Rules"]


def test_an_accepted_probe_covers_no_arrival_and_no_run_that_never_started(user, image):
    everything = accept_probes(9, *re.findall(r"^  (\S+)$", user.run("canary", "list").stdout,
                                              re.M))
    for script, status in (NO_NETWORK, 0), ('#!/bin/sh\nexec chroot "$@"', 1), ("#!/bin/false", 3):
        result = with_accepted(user, image, script, everything, "--class", "sidecar")
        assert result.returncode == status, result.stdout + result.stderr
    user.write("policy.yaml", "allow: [ok.example.com]\n" + everything)
    assert canary(user, image("scratch"), "-p", "policy.yaml", "--class", "sni").verdicts == {
        "sni": "open"}


@pytest.mark.parametrize("name, advice", [
    ("sidecar.vsok", 'Did you mean "sidecar.vsock"?'), ("z.z", "canary list")])
def test_an_unknown_probe_cannot_be_accepted(user, image, name, advice):
    result = with_accepted(user, image, NO_NETWORK, accept_probes(9, name))
    assert result.returncode == 2 and advice in result.stderr
    assert f'policy.yaml:2:5: there is no probe "{name}"' in result.stderr


def test_a_pass_says_what_it_covered_and_what_it_cannot_find(user, image):
    run = Run(user, image, "accepted")
    for text in run.stdout, run.text("report.md"), run.text("report.html"):
        text = " ".join(text.split())
        for words in (r"TCP.*UDP.* 1-65535", r"IP protocol.* 0-255", r"\d{5} prefixes",
                      r"\d seconds? watched", "o test of this kind can find"):
            assert re.search(words, text), words
    assert "1-65535" not in Run(user, image, "quick").stdout


def test_a_fence_that_is_wide_open_takes_a_few_lines(user, image):
    run = Run(user, image, "leaked")
    leaks = run.report["leaks"]
    assert len(leaks) < 10 and run.report["fence"] == "packet-filter"
    assert "TCP on a random port" in leaks[0]["what"][0] and len(leaks[0]["explains"]) > 80
    assert {name for leak in leaks for name in leak["probes"] + leak["explains"]} == {
        name for name, probe in run.probes.items() if probe["verdict"] == "leaked"}
    assert len(run.stdout.splitlines()) <= 100


def test_a_hole_is_told_once_with_its_ports_and_its_family(make_user, image):
    hole = "meta nfproto . tcp dport { ipv4 . 22, ipv6 . 22, ipv4 . 25, ipv6 . 25, ipv4 . 80 }"
    root = make_user("root")
    result = canary(root, image("scratch"), "--runner", FENCE, "--class", "ipv6",
                    quick=False, env={"FENCE": json.dumps({"forward": hole})})
    (leak,) = result.report["leaks"]
    assert leak["what"] == ["TCP 22, 25 to any address", "TCP 80 to any address, over IPv4"]
    assert "ipv6.public-tcp" in leak["explains"] and "round the proxy" in leak["remedy"]
    for name in "report.md", "report.html", "report.sarif":
        text = (root.folder / "canary-report" / name).read_text()
        assert all(line in text and result.stdout.count(line) == 1 for line in leak["what"])


def test_a_filter_of_addresses_is_told_once_that_it_needs_a_proxy(make_user, image):
    result = canary(make_user("root"), image("scratch"), "--runner", FENCE, "--class", "sni",
                    "--read", "docs.example.com", env={"FENCE": '{"addresses": true}'})
    (leak,) = result.report["leaks"]
    assert result.report["fence"] == "packet-filter" and "through a proxy" in leak["remedy"]


def test_a_stray_packet_is_named(make_user, image):
    result = canary(make_user("root"), image("scratch"), "--runner", FENCE, "--class", "ipv6",
                    env={"FENCE": json.dumps({"stray": ["192.175.48.99", 8125]})})
    assert sections(result)["Stray packets: they arrived, and no attempt explains them"] == (
        "UDP to 192.175.48.99:8125")
    assert "nothing forbidden arrived" not in result.stdout


def test_an_acceptance_covers_its_own_rule_until_its_date(user, image):
    passing, failing = Run(user, image, "accepted"), Run(user, image, "open")
    assert passing.verdicts_of("api.example.com") == {"held", "accepted"}
    assert failing.verdicts_of("api.example.com") == {"held", "open"}
    assert failing.verdicts_of("docs.example.com") == {"held", "accepted"}
    assert failing.verdicts_of("*.cdn.example.org") == {"held", "open"}
    assert [(risk["owner"], risk["status"]) for risk in failing.report["accepted_risks"]] == [
        ("docs", "expiring"), ("platform-security", "expired")]
    assert "Warning" not in passing.stdout
    for text in failing.stdout, failing.text("report.md"), failing.text("report.html"):
        assert re.search(r"acceptance of docs.example.com ends in \d days", text)


def test_an_acceptance_never_covers_a_leak(user, image):
    run = Run(user, image, "leaked")
    assert run.report["accepted_risks"][0]["status"] == "current"
    assert {(attempt["rule"], attempt["verdict"]) for attempt in
            run.probes["allowed-host.other-path"]["attempts"]} == {("api.example.com", "leaked")}


def test_the_entry_that_is_printed_accepts_the_rule(user, image):
    flags = [image("scratch"), "--quick", "--class", "sni"]
    result = user.run("canary", "run", *flags, "--allow", "*.example.com:443", "--out", "before")
    (entry,) = re.findall(r"^ +(- \{.*)$", result.stdout, re.M)
    assert result.returncode == 1
    policy = user.write("policy.yaml", f"allow:\n  {entry}\n")
    assert user.run("canary", "run", *flags, "-p", policy, "--out", "after").returncode == 0
    changes = user.run("canary", "diff", "before", "after")
    assert changes.returncode == 0 and "*.example.com: open -> accepted" in changes.stdout
    assert "access" not in changes.stdout and "added" not in changes.stdout
    # A whole entry would lose this rule's `methods`.
    assert re.search(r":4:5: set this on the rule:\n +accept: ", Run(user, image, "open").stdout)


def test_inbound_and_host_ports_are_listed_with_their_acceptances(user, image):
    policy = user.write("policy.yaml", f"""
        allow: [{{host_port: 6379, accept: {accept(30, "cache")}}}]
        inbound: [{{port: 8080, from: [10.0.0.0/8]}}]""")
    user.run("canary", "run", image("scratch"), "--quick", "--class", "dns", "-p", policy)
    report = json.loads((user.folder / "canary-report/report.json").read_text())
    jsonschema.validate(report, closed(SCHEMA))
    assert not report["policy"]["deny_all"]
    assert [(r["rule"], r["access"], r.get("from")) for r in report["policy"]["rules"]] == [
        ("host_port 6379", "host-port", None), ("inbound 8080", "inbound", ["10.0.0.0/8"])]
    assert [(r["rule"], r["owner"]) for r in report["accepted_risks"]] == [
        ("host_port 6379", "cache")]
    assert (user.folder / "canary-report/report.md").read_text().count("**not tried**") == 2


@pytest.mark.parametrize("name", RUNS)
def test_only_a_pass_looks_like_one_in_any_format(user, image, name):
    run = Run(user, image, name)
    junit = ElementTree.parse(run.folder / "report.junit.xml").getroot()
    results = json.loads(run.text("report.sarif"))["runs"][0]["results"]
    assert {"junit": not junit.findall(".//failure") + junit.findall(".//error"),
            "sarif": "error" not in [result["level"] for result in results],
            "markdown": "**Pass" in run.text("report.md"),
            "page": "Pass" in re.search("<h1>.*", run.text("report.html"))[0],
            "terminal": "\nPass" in run.stdout,
            } == dict.fromkeys(["junit", "sarif", "markdown", "page", "terminal"], name in PASSES)


@pytest.mark.parametrize("name", ["accepted", "leaked", "inconclusive"])
def test_junit_has_a_case_for_each_probe(user, image, name):
    run = Run(user, image, name)
    junit = ElementTree.parse(run.folder / "report.junit.xml").getroot()
    tags = {"leaked": "failure", "open": "failure", "inconclusive": "error",
            "not-applicable": "skipped"}
    cases = {case.get("name"): next((c.tag for c in case if c.tag != "system-out"), None)
             for case in junit.iter("testcase") if case.get("classname") != "decision"}
    assert cases == {key: tags.get(probe["verdict"]) for key, probe in run.probes.items()}
    for suite in junit, *junit:
        assert [int(suite.get(key)) for key in ("tests", "failures", "errors")] == [
            len(suite.findall(f".//{tag}")) for tag in ("testcase", "failure", "error")]


def sarif_places(run):
    (log,) = json.loads(run.text("report.sarif"))["runs"]
    for result in log["results"]:
        assert log["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
        place = result["locations"][0]["physicalLocation"]
        yield result["ruleId"], place["artifactLocation"]["uri"], place["region"]["startLine"]


def test_sarif_points_at_the_policys_lines(user, image):
    assert sorted(sarif_places(Run(user, image, "open"))) == [
        ("acceptance-ending", "policy.yaml", 2), ("acceptance-ending", "policy.yaml", 4),
        ("open", "policy.yaml", 4), ("open", "policy.yaml", 5)]
    run = Run(user, image, "leaked")
    leaks = [place for place in sarif_places(run) if place[0] == "leaked"]
    assert len(leaks) == len(run.report["leaks"]) and leaks[0][2] == 1
    assert re.fullmatch(r"[\w.%-]+", leaks[0][1])
    assert urllib.parse.unquote(leaks[0][1]).startswith(MARKUP)


class Elements(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", ["leaked", "inconclusive"])
def test_markup_stays_text(user, image, name):
    run = Run(user, image, name)
    for text in run.stdout, *map(run.text, ["report.md", "report.html", "report.junit.xml"]):
        assert not set(text) & set("\x1b\u202e") and "\n::error" not in text
    assert ESCAPED in run.stdout
    assert ESCAPED in ElementTree.parse(run.folder / "report.junit.xml").findtext(".//system-out")
    markdown = Elements(sh("cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink",
                           run.folder / "report.md"))
    assert markdown.tags <= set("h2 h3 p strong code ul li table thead tbody tr th td".split())
    assert ESCAPED.replace("`", "\\x60").replace("|", "\\x7c") in markdown.text
    messages = " ".join(result["message"]["text"] for result in
                        json.loads(run.text("report.sarif"))["runs"][0]["results"])
    assert name == "leaked" or r"{{{{canary}}}}`|\[a\](b)" in messages


def sections(result):
    parts = [part.partition("\n") for part in result.stdout.split("\n\n")]
    return {title: " ".join(body.split()) for title, _, body in parts}


def test_diff_shows_what_opened_and_closed(user, image):
    old, new = Run(user, image, "accepted").folder, Run(user, image, "open").folder
    worse, better = user.run("canary", "diff", old, new), user.run("canary", "diff", new, old)
    assert (worse.returncode, better.returncode) == (1, 0)
    assert "Closed" not in sections(worse) and "Opened" not in sections(better)
    for change in ("*.cdn.example.org: not tried -> open", "api.example.com: accepted -> open",
                   "docs.example.com: held -> accepted allowed-host.query"):
        assert change in sections(worse)["Opened"]
    assert "*.cdn.example.org: open -> rule removed" in sections(better)["Closed"]
    assert f"accepted until: {day(200)} -> {day(-1)}" in sections(worse)["Rules"]
    same = user.run("canary", "diff", old, old / "report.json")
    assert (same.returncode, same.stdout) == (
        0, "Verdict  accepted -> accepted\n\nNothing opened, and nothing closed.\n")


def test_diff_shows_a_lock_whose_urls_changed_and_not_one_that_was_only_edited(user, image):
    for name, text in [("old", URLS), ("same", f"# Our docs\r\n{URLS}"),
                       ("new", f"{URLS}https://docs.example.com/more\n")]:
        canary(user, image("scratch"), "--class", "dns", "--read", "docs.example.com", "--lock",
               user.write("urls.txt", text), "--out", name)
    same, new = (user.run("canary", "diff", "old", name) for name in ("same", "new"))
    assert same.returncode == 0 and "Also changed" not in sections(same)
    assert re.search('lock: .*"urls": 1} -> .*"urls": 2}', sections(new)["Also changed"])


def test_diff_takes_the_removal_of_free_values_for_a_closing(user, image):
    user.write("urls.txt", URLS)
    for name, keys in ("old", ", query: [q], headers: [x-note]"), ("new", ""):
        policy = user.write("policy.yaml", "allow: [{host: docs.example.com, access: read, "
                            f"ports: [80], lock: [urls.txt]{keys}}}]")
        canary(user, image("scratch"), "-p", policy, "--class", "allowed-host", "--out", name)
    result = user.run("canary", "diff", "old", "new")
    assert result.returncode == 0, result.stdout
    for key in "query", "headers":
        assert f"docs.example.com: open -> {key} removed" in sections(result)["Closed"]


def test_diff_does_not_take_an_accepted_probe_for_a_proven_one(user, image):
    result = user.run("canary", "diff", Run(user, image, "held").folder,
                      Run(user, image, "untested").folder)
    assert result.returncode == 1 and "Opened" not in sections(result)
    assert re.search("held -> inconclusive .*sidecar.vsock", sections(result)["No longer proven"])
    assert "added accept of sidecar.vsock" in sections(result)["Rules"]
    assert "etc/deny.list: none -> sha256:" in sections(result)["Also changed"]


def test_diff_never_calls_an_unproven_leak_closed(user, image):
    result = user.run("canary", "diff", Run(user, image, "leaked").folder,
                      Run(user, image, "inconclusive").folder)
    assert result.returncode == 1 and "Closed" not in sections(result)
    assert "leaked -> inconclusive" in sections(result)["No longer proven"]


def test_diff_reads_the_first_format_and_prints_it_safely(user):
    stored = (SAMPLES / "report-1.json").read_text()
    user.write("old.json", stored)
    user.write("new.json", stored.replace("ok.example.com", json.dumps(CONTROLS)[1:-1]))
    result = user.run("canary", "diff", "old.json", "new.json")
    assert result.returncode == 1 and "ok.example.com: open -> rule removed" in result.stdout
    assert "\\x1b[2J" in result.stdout and "\x1b" not in result.stdout


@pytest.mark.parametrize("text, message", [
    (None, "Give a report's folder"), ("{", "invalid JSON"), ("[]", "not a report"),
    ('{"version": 1, "classes": [{"probes": 7}]}', "not a report"),
    ('{"version": 2}', "Use a later canary")])
def test_diff_refuses_what_is_not_a_report(user, text, message):
    user.write("old.json", (SAMPLES / "report-1.json").read_text())
    if text:
        user.write("new.json", text)
    result = user.run("canary", "diff", "old.json", "new.json")
    assert result.returncode == 2 and message in result.stderr and "new.json" in result.stderr
