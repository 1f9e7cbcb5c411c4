"""`egress allow`, `--ask` and `egress watch`, judged by what the servers receive."""
import json
import os
import re

import pytest
import yaml

from product import find_program, processes
from shim import pass_time
from terminal import Terminal
from test_apis import KEY, api, claude_says  # noqa: F401
from test_downloads import URL, succeed
from test_minting import Issuer
from web import ask
from world import OK, echo, wait_for

OTHER = "other.example.com"
KEYED = """allow:
  - {host: ok.example.com, access: write, methods: [POST], paths: [/a], credential: {env: KEY}}"""


@pytest.fixture(autouse=True)
def other(dns):
    dns.records[OTHER] = [OK]


def allow(sandbox, *flags, rule=None):
    policy = ["-p", sandbox.user.write("more.yaml", f"allow: [{rule}]")] if rule else []
    return sandbox.user.run("egress", "allow", sandbox.name, *policy, *flags)


def test_allow_adds_a_host_and_keeps_secrets_and_connections(up, secure_site):
    sandbox = up(KEYED, env={"KEY": KEY})
    connection = sandbox.secure()
    assert sandbox.query(OTHER)[3] & 15 == 3
    printed = json.loads(succeed(allow(sandbox, "--read", OTHER)))
    assert ask(sandbox.secure(OTHER), host=OTHER).status == 200 and not secure_site.saw(KEY)
    assert ask(sandbox.secure(OTHER), host=OTHER, method="POST").status == 403
    assert ask(connection, "/a", method="POST").status == 200 and secure_site.saw(KEY)
    assert [r["policy"] for r in sandbox.records() if "policy" in r] == [
        sandbox.info["policy"], printed["policy"]]
    assert json.loads(succeed(allow(sandbox, "--read", OTHER)))["policy"] == printed["policy"]
    assert not any(KEY.encode() in path.read_bytes()
                   for path in (sandbox.user.base / "state").rglob("*") if path.is_file())
    sandbox.reload(KEYED, env={"KEY": KEY})
    assert sandbox.query(OTHER)[3] & 15 == 3


def test_allow_widens_a_rule_and_lends_its_credential_to_no_other(up, secure_site):
    sandbox = up(KEYED, env={"KEY": KEY})
    start = "{host: ok.example.com, access: write, methods: [POST], paths: "
    for rule in "[/a, /b]}", "[/c], credential: {env: KEY}}", "[/d]}":
        succeed(allow(sandbox, rule=start + rule))
    refused = allow(sandbox, "--allow", "ok.example.com")
    assert refused.returncode == 125 and "egress reload" in refused.stderr
    assert "looked after" in allow(sandbox, rule=start + "[/e], credential: {file: k}}").stderr
    for path in "abcde":
        ask(sandbox.secure(), f"/{path}", method="POST")
    assert [one.headers["Authorization"] for one in secure_site.requests] == [KEY, KEY, KEY, None]


def test_a_minter_goes_on_over_an_allow(user, up, secure_site):
    issuer = Issuer(user, secure_site)
    sandbox = up(issuer.policy("2s"))
    succeed(allow(sandbox, "--read", OTHER))
    known = set(issuer.minted())
    wait_for(lambda: ask(sandbox.secure()).status == 200
             and secure_site.requests[-1].headers["Authorization"] not in known, "a renewal")
    sandbox.down()
    assert issuer.valid() == []


def test_allow_brings_back_nothing_of_an_execution_that_has_ended(up):
    sandbox = up()
    assert sandbox.change("bind", "allow: [").returncode == 125
    assert "no policy to add to" in allow(sandbox, "--read", OTHER).stderr
    assert sandbox.query("ok.example.com")[3] & 15 == 3


def approver(user, script):
    """It notes each question."""
    return user.write("../bin/ask", f"#!/bin/sh\ncat >>{user.base}/asked\n{script}\n", 0o755)


def questions(user):
    path = user.base / "asked"
    return [json.loads(line) for line in open(path)] if path.exists() else []


@pytest.mark.parametrize("script, statuses, asked", [
    ("exit 0", "200 200 200", 1), ("echo read", "200 403 200", 1), ("exit 1", "000 000 000", 1),
    ("echo once", "200 200 200", 3), ("echo once; exit 1", "000 000 000", 3),
    ("echo read once", "200 403 200", 3)])
def test_the_programs_answer_decides(user, secure_site, dns, script, statuses, asked):
    result = user.confined(
        f"for m in GET POST GET; do curl -so /dev/null -w '%{{http_code}} ' -X $m {URL}; done",
        "--ask", approver(user, script), "--tenant", "acme", "--name", "box", "--log", "../log")
    assert result.stdout.strip() == statuses and len(secure_site.requests) == statuses.count("200")
    assert questions(user) == [
        {"host": "ok.example.com", "port": 443, "sandbox": "box", "tenant": "acme"}] * asked
    assert bool(dns.asked) == ("200" in statuses)
    answers = [json.loads(line) for line in open(user.base / "log") if '"answer"' in line]
    assert [(one["access"], one["lasts"]) for one in answers] == asked * [(
        "none" if "exit 1" in script else "read" if "read" in script else "full",
        "once" if "once" in script else "execution")]
    learned = yaml.safe_load(succeed(user.run("egress", "learn", "--from", "../log")))["allow"]
    assert [rule["access"] for rule in learned] == [
        "tunnel" if statuses == "200 200 200" else "read"]


def test_no_answer_opens_what_no_rule_could(user, up, dns, capture, secure_site):
    dns.records["inside.example.com"] = ["10.0.0.5"]
    sandbox = up(f"deny: [no.test, {{host: {OTHER}, paths: [/admin]}}]", "--ask",
                 approver(user, "exit 0"))
    for target in "169.254.169.254", "10.0.0.5", "metadata.google.internal", "no.test", OK:
        assert sandbox.tunnel(f"{target}:443")[1] == 403
    assert questions(user) == []
    assert sandbox.tunnel("inside.example.com:443")[1] == 403 and not capture.reached("10.0.0.5")
    assert [ask(sandbox.secure(OTHER), path, OTHER, "POST").status for path in ("/admin", "/")] \
        == [403, 200]


def test_the_workload_can_neither_flood_nor_write_the_program(user, up):
    sandbox = up("allow: []", "--ask", approver(user, "exit 1"))
    assert {sandbox.tunnel(f"h{number}.example.com:443")[1] for number in range(60)} == {403}
    assert 32 <= len(questions(user)) < 40
    result = user.confined("echo ran", "--ask", user.write("ask", "#!/bin/sh\n", 0o755))
    assert (result.returncode, result.stdout) == (125, "") and "program of --ask" in result.stderr


def test_no_answer_in_time_denies(user, shim, up, secure_site, dns):
    knobs, before = shim(user), processes()
    sandbox = up("allow: []", "--ask", approver(user, "exec sleep 100"))
    client = sandbox.connect(port=443)
    wait_for(lambda: questions(user), "the question")
    pass_time(sandbox, knobs, 121)
    with pytest.raises(ConnectionResetError):
        client.recv(1)
    assert dns.asked == [] and "no answer came in time" in sandbox.log.read_text()
    sandbox.down()
    wait_for(lambda: processes() <= before, "the program to end")


def test_an_answer_ends_with_its_execution(user, up, serve):
    serve(echo, 7000)
    program = approver(user, "exit 0")
    sandbox = up("allow: []", "--ask", program)
    assert sandbox.tunnel("ok.example.com:7000")[1] == 200
    program.write_text("#!/bin/sh\nexit 1\n")
    succeed(allow(sandbox, "--read", OTHER))
    assert sandbox.tunnel("ok.example.com:7000")[1] == 200
    sandbox.bind("allow: []")
    assert sandbox.tunnel("ok.example.com:7000")[1] == 403


@pytest.mark.parametrize("policy", [
    "# mine\nallow:\n  # kept\n  - a.test\n", "\ufeffallow:\r\n- a.test\r\n", "allow:\ndeny: []",
    "version: 1", "", '{"allow": ["é.test"], "deny": []}', "{}", "allow: []  # none yet\n"],
    ids=range(8))
def test_a_person_approves_a_host_and_saves_it(user, up, secure_site, policy):
    sandbox = up(policy, "--trust")
    watch = Terminal(user, "egress", "watch", sandbox.name)
    watch.expect("Watching")
    watch.type("full\n")  # before any question
    watch.expect("full")
    client = sandbox.connect(port=443)
    watch.expect("Allow ok.example.com:443\\?(?s:.*)> ")
    watch.type("reed\n")
    watch.expect("Answer read")
    watch.type("r save\n")
    assert ask(sandbox.secure(connection=client), method="POST").status == 403
    watch.expect("Saved in(?s:.*)answer +ok.example.com:443 read(?s:.*)deny .*POST /")
    sandbox.down()
    watch.read_all()
    assert watch.process.wait() == 0 and secure_site.requests == []
    watch.close()
    saved = (user.folder / "box0.yaml").read_bytes().decode()
    assert all(word in saved for word in policy.replace("[", " ").replace("{", " ").split())
    assert user.run("egress", "explain", "-p", "box0.yaml", URL).returncode == 0


def test_once_the_watch_has_ended_new_hosts_are_denied_at_once(user, up):
    sandbox = up("allow: []")
    watch = Terminal(user, "egress", "watch", sandbox.name)
    watch.expect("Watching")
    client = sandbox.connect(port=443)
    assert "read " not in watch.expect("Allow(?s:.*)> ")[0]
    watch.close()
    with pytest.raises(ConnectionResetError):
        client.recv(1)
    assert sandbox.query(OTHER)[3] & 15 == 3


@pytest.mark.slow
def test_in_tmux_a_person_approves_what_an_agent_asks_for(user, api, programs):  # noqa: F811
    claude = find_program(programs, "npm/node_modules/@anthropic-ai/claude-code-linux-*/claude")
    page = "https://api.github.com/page"

    def model(handler):
        asked = json.loads(handler.body)
        if b"tool_result" in handler.body or not asked.get("tools"):
            return claude_says("It said: " + "the page came" * (b"hello" in handler.body))(handler)
        claude_says(tool="Bash", command=f"curl -sS {page}")(handler)

    api.routes.update({"/v1/messages": model, "/page": lambda handler: handler.reply(),
                       None: lambda handler: handler.reply(b"{}")})
    user.write("../agent/.claude.json", json.dumps({
        "hasCompletedOnboarding": True, "theme": "dark",
        "customApiKeyResponses": {"approved": ["sk-ant-api03-egress-placeholder"[-20:]]},
        "projects": {str(user.folder): {"hasTrustDialogAccepted": True}}}))
    user.write("../policy.yaml", "allow: [{preset: anthropic}]")

    def tmux(*argv):
        return succeed(user.run("tmux", "-S", user.base / "tmux", *argv,
                                env={"ANTHROPIC_API_KEY": KEY, "SHELL": "/bin/sh"}))

    def expect(pane, text):
        wait_for(lambda: text in tmux("capture-pane", "-pt", pane), text)

    def questions():
        return re.findall(r"Allow (\S+):\d+\?[^>]*>", tmux("capture-pane", "-pS-", "-t", "%1"))

    tmux("new-session", "-dx", 200, "-y", 80,
         f"egress run -p ../policy.yaml --name agent --ro {programs} --rw ../agent --env "
         f"CLAUDE_CONFIG_DIR={user.base}/agent -- {claude} --allowedTools Bash; sleep 60")
    try:
        expect("%0", "Claude Code")
        tmux("split-window", "egress watch agent")
        expect("%1", "Watching agent")
        tmux("send-keys", "-t", "%0", "Fetch the page")
        expect("%0", "Fetch the page")
        tmux("send-keys", "-t", "%0", "Enter")
        # The agent asks for hosts of its own too, such as for its updates.
        for number in range(1, 9):
            wait_for(lambda: len(questions()) >= number, "a question")
            if questions()[number - 1] == "api.github.com":
                break
            tmux("send-keys", "-t", "%1", "never", "Enter")
        assert not api.saw("GET/page")
        tmux("send-keys", "-t", "%1", "read", "Enter")
        expect("%0", "the page came")
        assert [request.path for request in api.requests].count("/page") == 1
    finally:
        print(tmux("capture-pane", "-pt", "%0"), tmux("capture-pane", "-pt", "%1"))
        user.run("egress", "down", "agent")
        tmux("kill-server")
    assert os.listdir(user.folder) == []
