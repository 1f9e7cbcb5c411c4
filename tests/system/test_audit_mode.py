"""`--audit`: what it lets through, what it keeps closed, and what its log is good for."""
import json

from test_downloads import URL, succeed
from web import ask
from world import OK, echo

POLICY = """allow:
  - {host: ok.example.com, access: read, credential: {env: KEY}}
deny: [no.test, {host: "*.example.com", paths: [/admin]}]"""
ENV = {"KEY": "sk-real-0123456789"}


def test_its_log_gives_a_policy_under_which_the_job_passes(user, secure_site, serve, dns):
    dns.records["other.example.com"] = [OK]
    serve(echo, 7000)
    job = f"""set -e; curl -fsS {URL}/a; curl -fsS -d x {URL}/b; curl -fsS https://other.example.com
        echo ping | socat - TCP:other.example.com:7000"""
    base = "--read", "ok.example.com"
    audited = user.confined(job, *base, "--audit", "--log", "../log")
    assert succeed(audited) == "hello\n" * 3 + "ping\n"
    assert "AUDITING, NOT ENFORCING" in audited.stderr
    assert "--allow other.example.com:7000" in audited.stderr.split("because of --audit")[1]
    records = [json.loads(line) for line in succeed(user.run(
        "egress", "log", "../log", "--decision", "would-deny", "--records")).splitlines()]
    assert {(r["host"], r["port"], r["reason"]) for r in records if "port" in r} == {
        ("ok.example.com", 443, "method-not-allowed"), ("other.example.com", 443, "no-rule"),
        ("other.example.com", 7000, "no-rule")}
    assert user.confined(job, *base).returncode != 0
    succeed(user.run("egress", "learn", "--from", "../log", *base, "--out", "more.yaml"))
    enforced = user.confined(job, *base, "-p", "more.yaml", "--fail-on-denial")
    assert (enforced.returncode, enforced.stderr) == (0, "")
    assert user.confined(f"curl -fsS -d x {URL}/c", *base, "-p", "more.yaml").returncode != 0


def test_deny_metadata_private_addresses_and_the_secret_stay_closed(up, secure_site, dns, capture):
    dns.records.update({"inside.test": ["10.0.0.5"], "other.example.com": [OK]})
    sandbox = up(POLICY, "--audit", env=ENV)
    for target in "no.test", "inside.test", "10.0.0.5", "169.254.169.254":
        assert sandbox.tunnel(f"{target}:443")[1] == 403
    assert sandbox.tunnel("other.example.com:8443")[1] == 403
    succeed(sandbox.user.run("egress", "allow", sandbox.name, "--read", "more.test"))
    assert sandbox.tunnel(f"{OK}:443")[1] == 200 and not capture.reached("10.0.0.5")
    for host in "ok.example.com", "other.example.com":
        assert [ask(sandbox.secure(host), path, host, "POST").status for path in ("/admin", "/")] \
            == [403, 200]
    assert not secure_site.saw(ENV["KEY"])
    assert ask(sandbox.secure()).status == 200 and secure_site.saw(ENV["KEY"])


def test_a_body_is_waived_only_where_it_gets_no_secret(up, secure_site):
    rule = "{host: ok.example.com, access: write, paths: [/%s], body: {at: /a, allow: b}%s}"
    sandbox = up(f"allow: [{rule % ('free', '')}, {rule % ('keyed', ', credential: {env: KEY}')}]",
                 "--audit", env=ENV)
    assert [ask(sandbox.secure(), path, method="POST", body=b'{"a": "c"}').status
            for path in ("/free", "/keyed")] == [200, 403]
    assert [(r["decision"], r["request"]) for r in sandbox.records()
            if r.get("reason") == "value-not-allowed"] == [
        ("would-deny", "POST /free"), ("deny", "POST /keyed")]


def test_it_never_passes_for_the_policy_itself(user, up):
    audited, enforced = up(POLICY, "--audit", env=ENV), up(POLICY, env=ENV)
    assert audited.records()[0]["mode"] == "audit"
    assert audited.records()[0]["policy"] != enforced.records()[0]["policy"]
    assert "AUDIT" in user.run("egress", "ls").stdout
    assert "AUDITING" in audited.change("bind", "allow: []").stderr and audited.info["audit"]
