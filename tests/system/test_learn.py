"""`egress learn`: the job passes under what it writes, and little else does."""
import os

import pytest
import yaml

from daemons import git_backend, nginx
from test_canary import canary, expect
from test_downloads import commit, publish_npm_package, publish_wheel, succeed
from web import Site
from world import OK, STRANGER, echo, sh

JOB = """set -e; rm -rf got node_modules package-lock.json origin
    /usr/bin/python3 -m pip --isolated install -q -t got demo
    npm install @s/demo
    git clone -q https://other.example.com/app/origin"""


def learn(user, script, *flags):
    result = user.run("egress", "learn", *flags, "--", "bash", "-c", script)
    path = user.folder / "policy.yaml"
    result.text = path.read_text() if path.exists() else None
    result.rules = result.text and yaml.safe_load(result.text)["allow"]
    return result


def passes(user, script):
    return user.confined(script, "-p", "policy.yaml").returncode == 0


def test_a_pip_npm_and_git_job_passes_and_every_class_holds(user, front, authority, dns, image):
    names = ["pypi.org", "ok.example.com", "other.example.com"]
    dns.records["pypi.org"] = [OK]
    publish_wheel(front)
    publish_npm_package(front)
    front.app.routes[None] = git_backend(str(front.folder))
    sh("git", "init", "-qb", "master", front.folder / "origin")
    commit(front.folder / "origin")
    user.write("../home/.npmrc", "registry=https://ok.example.com/\n")
    user.write("package.json", "{}")
    with nginx(front.folder, authority.issue(*names)):
        result = learn(user, JOB, "--lock", "urls.txt")
        assert result.returncode == 0 and "EVERY PUBLIC HOST" in result.stderr, result.stderr
        lock = {"lock": ["urls.txt"]}
        assert result.rules == [
            {"preset": "npm", **lock}, {"preset": "pypi", **lock},
            {"host": "other.example.com", "access": "read", "ports": [443],
             "protocol": ["git-fetch"], **lock}], result.text
        succeed(user.confined(JOB, "-p", "policy.yaml"))
    assert (user.folder / "got/demo.py").exists() and (user.folder / "origin/file").exists()
    assert canary(user, image("scratch"), "-p", "policy.yaml").verdicts == expect()


def test_an_image_pull_is_only_a_read(user, front, registry):
    pull = "rm -rf pulled; skopeo copy -q docker://ok.example.com/app:1 oci:pulled:1"
    succeed(user.run("skopeo", "copy", "oci:local", "docker://ok.example.com/app:1"))
    assert {rule["host"]: (rule["access"], rule.get("protocol"), rule.get("query"))
            for rule in learn(user, pull).rules} == {
        "ok.example.com": ("read", ["oci-pull"], None), "cdn.example.com": ("read", None, None),
        "auth.example.com": ("read", ["oci-pull"], None)}
    assert passes(user, pull)


URL = "https://ok.example.com"


@pytest.mark.parametrize("words, rule, beyond", [
    (f"{URL}/a", {"access": "read"}, f"-d x {URL}/a"),
    (f"-L {URL}/go", {"access": "read"}, f"{URL}/a?sig=2"),
    (f"'{URL}/a?page=1&q=2'", {"access": "read", "query": ["page", "q"]}, f"{URL}/a?other=1"),
    (f"-d x {URL}/v1/a", {"access": "write", "methods": ["POST"], "paths": ["/v1/a"]},
     f"-d x {URL}/v1/b"),
    (f"-X PUT '{URL}/v1/files/[1-20]'",
     {"access": "write", "methods": ["PUT"], "paths": ["/v1/files/**"]}, f"{URL}/v1/files/1"),
    (f"-H 'X-Api-Key: k' {URL}/a", {"access": "write", "methods": ["GET"], "paths": ["/a"]},
     f"{URL}/b"),
    (f"-g -d x '{URL}/a:[b],#c' '{URL}/*'", {"access": "write", "methods": ["POST"]}, f"{URL}/"),
    (f"-g -d x '{URL}/v1/a[0]'", {"access": "write", "methods": ["POST"], "paths": ["/v1/**"]},
     f"-d x {URL}/v2/a"),
    (f"-d x '{URL}/a%2fb;c'", {"access": "write", "methods": ["POST"]}, f"{URL}/")], ids=range(9))
def test_a_request_gets_no_more_than_it_needed(user, secure_site, words, rule, beyond):
    secure_site.routes["/go"] = lambda handler: handler.reply(b"", 302, Location="/a?sig=1")
    result = learn(user, f"curl -fsS {words}")
    assert result.rules == [{"host": "ok.example.com", "ports": [443], **rule}], result.text
    assert passes(user, f"curl -fsS {words}") and not passes(user, f"curl -fsS {beyond}")


@pytest.mark.parametrize("host, preset, path, fits", [
    ("storage.googleapis.com", "go", "proxy-golang-org-prod/a", True),
    ("storage.googleapis.com", "go", "bucket/a", False),
    ("pypi.org", "pypi", "simple/a/", True), ("pypi.org", "pypi", "account/", False)])
def test_a_preset_fits_only_its_own_downloads(user, serve, authority, dns, host, preset, path,
                                              fits):
    dns.records[host] = [OK]
    serve(Site(authority.server(host)), 443)
    fetch = f"curl -fsS https://{host}/{path}"
    rule = {"preset": preset} if fits else {"host": host, "access": "read", "ports": [443]}
    assert learn(user, fetch).rules == [rule] and passes(user, fetch)
    (user.folder / "policy.yaml").unlink()
    locked = learn(user, fetch, "--lock", "urls.txt").rules
    assert [one["lock"] for one in locked] == [["urls.txt"]]
    assert passes(user, fetch) and not passes(user, f"curl -fsS https://{host}/simple/b/")


def urls_in(path):
    return [line for line in path.read_text().splitlines() if not line.startswith("#")]


def test_a_lock_has_what_was_downloaded_and_no_signature(user, secure_site, dns):
    dns.records["other.example.com"] = [OK]
    secure_site.routes["/go"] = lambda handler: handler.reply(
        b"", 302, Location=f"/stored?sig={len(secure_site.requests)}")
    job = f"""set -e; curl -fsSL '{URL}/a?page=1' {URL}/go {" ".join([f"{URL}/often"] * 9)}
        curl -fsS https://other.example.com/form; curl -fsS -d x https://other.example.com/form"""
    result = learn(user, job, "--lock", "urls.txt")
    assert "wrote policy.yaml and urls.txt" in result.stderr
    assert urls_in(user.folder / "urls.txt") == [
        f"{URL}/a?page=1", f"{URL}/go", f"{URL}/often times=3",
        "https://other.example.com/form"]
    assert result.rules[0] == {"host": "ok.example.com", "access": "read", "ports": [443],
                               "lock": ["urls.txt"]} and "lock" not in result.rules[-1]
    assert passes(user, job)
    assert not passes(user, f"curl -fsS '{URL}/a?page=secret'") and not secure_site.saw("secret")


@pytest.mark.parametrize("out, lock, written", [
    ("ci/p.yaml", "urls.txt", "../urls.txt"), ("./p.yaml", "ci/urls.txt", "ci/urls.txt"),
    ("link/p.yaml", "ci/urls.txt", "../urls.txt"), ("p.yaml", "~urls", "./~urls")])
def test_a_policy_names_its_lock_from_its_own_folder(user, site, out, lock, written):
    user.write("ci/kept", "")
    user.write("ci/deep/kept", "")
    (user.folder / "link").symlink_to("ci/deep")
    succeed(learn(user, "curl -fsS ok.example.com", "--out", out, "--lock", lock))
    assert yaml.safe_load((user.folder / out).read_text())["allow"][0]["lock"] == [written]
    succeed(user.confined("curl -fsS ok.example.com", "-p", (user.folder / out).resolve()))


@pytest.mark.parametrize("flags, learned", [([], []), (["--lock", "urls.txt"], ["urls.txt"])])
def test_given_presets_and_locks_keep_their_meaning(user, secure_site, dns, flags, learned):
    dns.records["other.example.com"] = [OK]
    user.write("ci/go.sum", "example.com/a v1.0.0 h1:ab=\n")
    user.write("ci/given.yaml", f"""allow: [{{preset: "go={URL}/go", lock: go.sum}},
        {{host: other.example.com, access: read, query: [q]}}]""")
    module = f"curl -fsS {URL}/go/example.com/a/@v/v1.0.0"
    job = f"{module}.mod && curl -fsS 'https://other.example.com/?q=1'"
    result = learn(user, job, "-p", "ci/given.yaml", "--preset", "npm=cdn.example.com", *flags)
    lock = {"lock": learned} if learned else {}
    assert result.rules == [
        {"host": "other.example.com", "access": "read", "ports": [80, 443],
         **(lock or {"query": ["q"]})},
        {"preset": f"go={URL}/go", "lock": ["ci/go.sum", *learned]},
        {"preset": "npm=cdn.example.com", **lock}], result.text
    assert passes(user, f"{job} && {module}.zip && test $npm_config_audit = false")
    assert not passes(user, f"{module}-other.mod")


@pytest.mark.parametrize("name, rules", [
    ("log.1", [{"host": "ok.example.com", "access": "read", "ports": [80]}]), ("gone", None)])
def test_a_log_that_moves_never_gives_an_empty_policy(user, site, name, rules):
    log = user.folder.parent / "home/log"
    site.routes["/"] = lambda handler: (log.rename(log.with_name(name)), handler.reply(b""))
    result = learn(user, "curl -fsS ok.example.com", "--log", str(log))
    assert result.rules == rules and ("records are gone" in result.stderr) == (rules is None)


def test_a_command_that_does_not_start_leaves_no_policy_in_the_way(user):
    result = user.run("egress", "learn", "--", "no-such-program")
    assert result.returncode == 127 and "no policy was written" in result.stderr
    assert learn(user, "true").rules == []


def test_other_ports_and_addresses_are_tcp(user, serve):
    serve(echo, 7000)
    serve(echo, 7001, STRANGER)
    script = "; ".join(f"exec 3<>/dev/tcp/{place}; echo x >&3; read -r <&3"
                       for place in ["ok.example.com/7000", f"{STRANGER}/7001"])
    assert learn(user, f"set -e; {script}").rules == [
        {"cidr": STRANGER, "access": "tcp", "ports": [7001]},
        {"host": "ok.example.com", "access": "tcp", "ports": [7000]}]
    assert passes(user, f"set -e; {script}")


def test_private_ranges_metadata_and_the_deny_list_stay_closed(user, dns, site, capture):
    dns.records["inner.example.com"] = ["10.1.2.3"]
    user.write("given.yaml", "{allow: [kept.example.com], deny: [no.test]}")
    result = learn(user, """for host in 10.1.2.3 169.254.169.254 inner.example.com no.test
        do curl -s $host; done; curl -s ok.example.com; exit 3""", "-p", "given.yaml")
    assert result.returncode == 3 and "The command failed" in result.text
    assert capture.reached(OK)
    assert not any(map(capture.reached, ["10.1.2.3", "169.254.169.254", STRANGER]))
    assert "resolves_to" in result.text and "[metadata-address]" in result.text
    assert result.rules[0]["host"] == "kept.example.com"
    assert yaml.safe_load(result.text)["deny"] == ["no.test"]
    assert passes(user, "curl -f ok.example.com") and not passes(user, "curl -f inner.example.com")


def test_a_logs_denials_become_proposals(user, site, serve):
    serve(echo, 7000)
    user.confined("""curl -s no.test; curl -sd x ok.example.com/upload; curl -s 169.254.169.254
        echo >/dev/tcp/ok.example.com/7000; curl -s known.test""",
                  "--read", "ok.example.com", "--log", "log")
    result = user.run("egress", "learn", "--from", "log", "--allow", "known.test")
    assert yaml.safe_load(result.stdout)["allow"] == [
        {"host": "no.test", "access": "read"},
        {"host": "ok.example.com", "access": "tcp", "ports": [7000]}], result.stdout
    assert "[method-not-allowed] POST /upload" in result.stdout
    assert user.confined("true", "-p", user.write("more.yaml", result.stdout)).returncode == 0


def test_a_draft_loads_whatever_its_hosts_are_called(user):
    user.write("log", '{"version":1,"event":"decision","reason":"no-rule","host":"null"}\n'
                      '{"version":1,"event":"decision","reason":"\\uffff","host":"a.test"}')
    draft = user.write("draft.yaml", user.run("egress", "learn", "--from", "log").stdout)
    assert '"host": "null"' in user.run("egress", "check", draft, "--show").stdout


def test_a_logs_text_cannot_add_a_rule(user):
    user.write("log",
               '{"version":1,"event":"decision","reason":"x\\n  - evil.test","host":"a.test"}\n'
               '{"version":1,"event":"decision","reason":"no-rule","host":"b\\n  - evil.test"}')
    assert yaml.safe_load(user.run("egress", "learn", "--from", "log").stdout)["allow"] == []


@pytest.mark.parametrize("argv, status, message", [
    (["--out", "kept", "--", "touch", "ran"], 125, "exists already"),
    (["--lock", "kept", "--", "touch", "ran"], 125, "exists already"),
    (["--lock", "./policy.yaml", "--", "touch", "ran"], 125, "a file each"),
    (["--lock", "no/urls.txt", "--", "touch", "ran"], 125, "cannot write"),
    (["--from", "kept", "--lock", "urls.txt"], 2, "a run that you trust"),
    (["--log", "/dev/null", "--", "touch", "ran"], 125, "ordinary file"),
    ([], 125, "no command"), (["--from", "kept"], 2, "no record"),
    (["--from", "kept", "--", "true"], 2, "one or the other")])
def test_bad_input_names_the_remedy_and_loses_nothing(user, argv, status, message):
    user.write("kept", "mine")
    result = user.run("egress", "learn", *argv)
    assert result.returncode == status and message in result.stderr
    assert os.listdir(user.folder) == ["kept"] and (user.folder / "kept").read_text() == "mine"


def test_no_policy_file_can_spell_learnings_rule(user):
    for pattern in "**", "**.", "*":
        assert user.confined("true", "--allow", pattern).returncode == 125
