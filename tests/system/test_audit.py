"""The audit log, and the summary that `egress run` prints."""
import json

from product import REPOSITORY
from web import ask
from world import OK, STRANGER


def test_every_decision_says_who_what_and_why(up, site):
    tenant = 'a"b\\c\u00e9'
    sandbox = up("allow:\n  - ok.example.com", "--tenant", tenant, "--job", "7")
    ask(sandbox.connect())
    sandbox.query("no.test")
    ask(sandbox.connect(), host="no.test")
    sandbox.user.run("egress", "down", sandbox.name)
    records = sandbox.records()
    assert {(r["version"], r["sandbox"], r["tenant"], r["job"]) for r in records} == {
        (1, "box0", tenant, "7")}
    assert (records[0]["event"], records[-1]["event"]) == ("start", "stop")
    dialled = next(r for r in records if r.get("address") == OK)
    assert (dialled["decision"], dialled["rule"], dialled["port"]) == (
        "allow", "ok.example.com", 80)
    assert dialled["rule_origin"].endswith("box0.yaml:2:5")
    assert sandbox.refusals() == ["no-rule", "host-mismatch"]

    stored = (REPOSITORY / "tests/samples/audit-1.jsonl").read_text().splitlines()
    for old, new in zip(map(json.loads, stored), records, strict=True):
        assert {key: type(value) for key, value in old.items()}.items() <= {
            key: type(value) for key, value in new.items()}.items()


def test_nothing_passes_unlogged(up, filler, site):
    sandbox = up()
    connection = sandbox.connect()
    statuses = [ask(connection).status for _ in range(100)]
    assert statuses[0] == 200 and statuses[-1] == 503
    assert len(site.requests) <= sandbox.log.read_text().count('"via":"http"')
    filler.unlink()
    assert ask(connection).status == 200
    assert '"decision":"allow"' in "".join(sandbox.log.read_text().splitlines()[-2:])


def test_each_suggested_flag_lets_its_denial_through(user, site, serve, dns):
    for address, port in (OK, 8080), (STRANGER, 80), (STRANGER, 8080):
        serve(site, port, address)
    script = "".join(f"curl -sf http://{target}/; " for target in [
        "no.test", "no.test", "ok.example.com:8080", f"{STRANGER}:8080", "169.254.169.254"])
    flags = ["--allow", "ok.example.com"]
    first = user.confined(script, *flags)
    assert first.stdout == "" and first.stderr.count("no.test: ") == 1
    assert "no rule can allow this" in first.stderr
    for line in first.stderr.splitlines():
        if "allow it with" in line:
            flags += line.replace(",", "").split()[3:5]
    assert user.confined(script, *flags).stdout == "hello\n" * 4


def test_the_suggested_rule_opens_a_private_answer(user, site, serve, dns):
    serve(site, 80, "10.2.0.5")
    dns.records["ok.example.com"] = ["10.2.0.5"]
    script = "curl -sf http://ok.example.com/"
    rule = user.confined(script, "--allow", "ok.example.com").stderr.split("the rule ")[1]
    assert user.confined(script, "-p", user.write("p.yaml", f"allow: [{rule}]")).stdout == "hello\n"


def test_a_workloads_text_stays_text(user):
    result = user.confined(
        r"exec 3<>/dev/tcp/ok.example.com/80; "
        r"printf 'GET / HTTP/1.1\r\nHost: \xc2\x9b2J\xff\"\r\n\r\n' >&3; cat <&3 >/dev/null",
        "--allow", "ok.example.com", "--log", "../log")
    assert r"\xc2\x9b2J\xff" in result.stderr and result.stderr.isascii()
    records = [json.loads(line) for line in (user.base / "log").read_text().splitlines()]
    assert r'\xc2\x9b2J\xff"' in [record.get("detail") for record in records]


def test_there_is_a_log_even_when_none_is_named(user):
    assert user.confined("true").stderr == ""
    user.confined("getent hosts no.test")
    assert "no.test" in (user.home / ".local/state/egress/audit.jsonl").read_text()
