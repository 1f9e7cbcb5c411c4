"""`egress bind`: nothing of one tenant is left for the next."""
import fcntl
import json
import os
import signal
import socket
from pathlib import Path

import pytest

from product import echoes, processes
from web import Http2, ask
from world import dns_query, echo, read_all, wait_for

TCP = "allow: ['ok.example.com:7000']"
KEYED = "allow: [{host: ok.example.com, access: %s, credential: {env: KEY}}]"
FIRST, SECOND = "first-tenants-0123456789abcdef", "second-tenants-fedcba9876543210"


def memory_of(pid):
    """Everything that it can write to, and so all that it can have learnt."""
    parts = []
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
            # A sanitizer's shadow is far larger, and holds no data.
            if line.split()[1].startswith("rw") and end - start < 64 << 20:
                memory.seek(start)
                parts.append(memory.read(end - start))
    return b"".join(parts)


def test_every_connection_closes_though_the_policy_is_the_same(up, serve, secure_site):
    server = serve(echo, 7000)
    policy = "allow: ['ok.example.com:7000', {host: ok.example.com, access: read}]"
    sandbox = up(policy)
    connection = sandbox.connect(port=7000)
    assert echoes(connection) and ask(sandbox.secure()).status == 200
    sandbox.bind(policy)
    assert isinstance(server.result(), ConnectionResetError) and not echoes(connection)
    secure_site.server.result()
    assert echoes(sandbox.connect(port=7000)) and ask(sandbox.secure()).status == 200
    assert secure_site.server.accepted == 2


@pytest.mark.parametrize("fault", ["another release made it", "cannot reach the keeper"])
def test_a_sandbox_that_can_take_no_order_outlasts_no_bind(up, user, prefix, serve, fault):
    serve(echo, 7000)
    sandbox = up(TCP)
    version = user.run("egress", "--version").stdout.split()[-1].encode()
    program = (prefix / "bin/egress").read_bytes().replace(version, b"9" + version[1:])
    other = user.write("bin/egress", program, 0o755)
    if "reach" in fault:
        (Path(sandbox.info["folder"]).parent / "control").unlink()
    connection = sandbox.connect(port=7000)
    for command, goes_on in ("reload", True), ("bind", False):
        result = user.run(other, command, sandbox.name)
        assert result.returncode == 125 and fault in result.stderr
        assert (sandbox.state() == "up", echoes(connection)) == (goes_on, goes_on)


def test_a_request_that_was_left_waiting_is_not_taken_for_the_next_tenants(up, serve, user):
    server = serve(read_all, 7000)
    sandbox = up(TCP)
    address, proxy = sandbox.resolve("ok.example.com"), sandbox.info["pid"]
    sandbox.reload("")
    os.kill(proxy, signal.SIGSTOP)
    waiting = [sandbox.dial(address, 7000) for _ in range(500)]
    for connection in waiting:
        connection.sendall(b"old")
    with user.start("egress", "bind", sandbox.name, "--allow", "ok.example.com:7000",
                    "--tenant", "next") as bind:
        wait_for(lambda: "poll" in Path(f"/proc/{bind.pid}/wchan").read_text(), "bind to wait")
        os.kill(proxy, signal.SIGCONT)
        assert bind.wait(20) == 0
    with sandbox.dial(address, 7000) as connection:
        connection.sendall(b"new")
    assert server.result() == b"new" and server.accepted == 1
    assert [r["decision"] for r in sandbox.records() if "tenant" in r and "via" in r] == ["allow"]


@pytest.mark.parametrize("http2", [False, True])
def test_secrets_and_tokens_are_gone_from_memory_too(up, front, sanitized, http2):
    token, signature = "token-" + os.urandom(24).hex(), "signed-" + os.urandom(24).hex()
    front(http2=http2)
    front.app.routes.update({
        "/app/v2/": lambda h: h.reply(b"", 401, WWW_Authenticate=(
            'Bearer realm="https://ok.example.com/app/token",service="registry"')),
        "/app/token": lambda h: h.reply(json.dumps({"token": token}).encode()),
        "/app/echo": lambda h: h.reply(str(h.headers).encode()),
        "/app/moved": lambda h: h.reply(b"", 302, Location=f"/app/file?s={signature}")})
    policy = KEYED % "read, protocol: oci-pull"
    # A sanitizer keeps a copy of the environment that `up` had.
    sandbox = up("") if sanitized else up(policy, env={"KEY": FIRST})
    sandbox.reload(policy, env={"KEY": FIRST})

    def visit(*paths, **fields):
        if http2:
            client = Http2(sandbox.secure(protocols=["h2"]))
            return [client.ask(path, fields=fields.items()).status for path in paths]
        return [ask(sandbox.secure(), path, **fields).status for path in paths]

    def presents():
        """What the server gets for the token, and the status of the signed URL."""
        visit("/app/blob", authorization=f"Bearer {token}")
        return front.app.requests[-1].headers["Authorization"], *visit(f"/app/file?s={signature}")

    def remembered():
        memory = memory_of(sandbox.info["pid"]) + memory_of(sandbox.info["keeper"])
        return [text[-20:].encode() in memory for text in (FIRST, token, signature)]

    assert visit("/app/v2/", "/app/token?scope=repository:a:pull", "/app/echo", "/app/moved") == [
        401, 200, 200, 302]
    sandbox.reload(policy, env={"KEY": FIRST})
    assert presents() == (f"Bearer {token}", 200) and remembered() == [True] * 3
    sandbox.bind(policy, env={"KEY": SECOND})
    assert remembered() == [False] * 3
    assert presents() == (SECOND, 403)


def test_budgets_start_afresh(up, site):
    policy = "allow: [{host: ok.example.com, access: write, max_sent: 1000}]"
    sandbox = up(policy)

    def post():
        return ask(sandbox.connect(), method="POST", body=bytes(600)).status

    assert [post(), post()] == [200, 403]
    sandbox.bind(policy)
    assert [post(), post()] == [200, 403]


def test_tenant_job_and_log_are_replaced(up, site, user):
    sandbox = up("", "--tenant", "pool", "--job", "0")
    theirs = user.base / "acme.jsonl"
    sandbox.bind("allow: [ok.example.com]", "--tenant", "acme", "--job", "7", "--log", theirs)
    assert ask(sandbox.connect()).status == 200
    assert [sandbox.info[key] for key in ("tenant", "job", "log")] == ["acme", "7", str(theirs)]
    assert user.run("egress", "ls").stdout.split()[5:] == ["box0", "up", "acme", "7", str(theirs)]
    sandbox.bind("", "--tenant", "next")
    records = [json.loads(line) for line in theirs.read_text().splitlines()]
    assert {(r["tenant"], r["job"]) for r in records} == {("acme", "7")}
    assert [r["event"] for r in records] == ["bind", "start", *["decision"] * 3, "end", "stop"]
    assert [(r["event"], r["tenant"], r.get("job")) for r in sandbox.records()] == [
        ("start", "pool", "0"), ("stop", "pool", "0"), ("bind", "next", None),
        ("start", "next", None)]


@pytest.mark.parametrize("policy, flags, cause", [
    ("allow: [", [], "invalid YAML"),
    (KEYED % "write", [], "secret is missing"),
    (TCP, ["--log", "/nowhere/log"], "cannot open the audit log"),
    (TCP, ["--log", "/dev/full"], "cannot write the audit log"),
    (TCP, ["--tennant", "x"], "unknown flag"),
])
def test_any_fault_leaves_deny_all(up, serve, policy, flags, cause):
    server = serve(echo, 7000)
    sandbox = up(TCP)
    address = sandbox.resolve("ok.example.com")
    connection = sandbox.dial(address, 7000)
    assert echoes(connection)
    result = sandbox.change("bind", policy, *flags)
    assert result.returncode == 125 and cause in result.stderr
    assert "denies everything" in result.stderr and sandbox.state() == "closed"
    assert not echoes(connection)
    with pytest.raises(ConnectionError):
        sandbox.dial(address, 7000).recv(1)
    assert server.accepted == 1
    sandbox.bind(TCP)
    assert echoes(sandbox.dial(address, 7000)) and sandbox.state() == "up"


def test_a_pinned_address_never_names_another_host_nor_tells_of_its_own(up):
    sandbox = up("allow: [private.example.com]")
    first = sandbox.resolve("private.example.com")
    sandbox.bind("allow: ['*.test']")
    assert first not in {sandbox.resolve(f"n{number}.test") for number in range(300)}
    connection, status = sandbox.tunnel(f"{first}:443")
    assert status == 403 and b"private" not in read_all(connection)
    assert sandbox.refusals() == ["synthetic-address"]
    sandbox.bind("allow: [private.example.com]")
    assert sandbox.resolve("private.example.com") == first


@pytest.mark.parametrize("early", [False, True])
def test_a_warm_sandbox_gets_inspected_rules(up, secure_site, early):
    sandbox = up("", *["--trust"] * early)
    certificate = Path(sandbox.info["folder"], "ca.pem")
    before = certificate.read_text()
    assert ("SSL_CERT_FILE" in sandbox.info["env"]) == bool(before) == early
    sandbox.bind(KEYED % "write", env={"KEY": SECOND})
    assert (certificate.read_text() == before) == early
    assert sandbox.info["env"]["KEY"] == "egress-placeholder"
    assert ask(sandbox.secure()).status == 200 and secure_site.saw(SECOND)


def test_a_shared_wildcard_does_not_show_the_last_tenants_names(up):
    sandbox = up("allow: ['*.test']")
    address = sandbox.resolve("secret.test")
    assert b"secret" in read_all(sandbox.tunnel(f"{address}:1")[0])
    sandbox.bind("allow: ['*.test']")
    assert b"secret" not in read_all(sandbox.tunnel(f"{address}:1")[0])


def test_no_run_of_tenants_uses_up_the_next_ones_names(up, site):
    def count_answers(names):
        answered = 0
        with sandbox.open(sandbox.info["dns"], socket.SOCK_DGRAM) as client:
            client.connect((sandbox.info["dns"], 53))
            for start in range(0, len(names), 50):
                sent = [client.send(dns_query(name)) for name in names[start:start + 50]]
                answered += sum(client.recv(512)[7] for _ in sent)
        return answered

    policy = "allow: ['*.example.com']"
    sandbox = up(policy)
    for tenant in range(7):
        assert count_answers([f"t{tenant}-{n}.example.com" for n in range(10001)]) == 10000
        sandbox.bind(policy, "--log", "/dev/null")
    assert ask(sandbox.connect()).status == 200


def test_it_works_while_connections_fill_the_proxys_descriptors(up):
    sandbox = up()
    table = f"/proc/{sandbox.info['pid']}/fd"
    sandbox.user.run("prlimit", "--pid", sandbox.info["pid"], "--nofile=64:64")
    held = [sandbox.proxy() for _ in range(80)]
    wait_for(lambda: sum(int(fd) < 64 for fd in os.listdir(table)) == 64, "a full table")
    sandbox.bind("allow: [other.example.com]")
    assert sandbox.resolve("other.example.com") and held


def test_a_sandbox_that_another_command_holds_is_taken_down(up, user):
    sandbox = up()
    folder = os.open(user.base / "state/box0.sandbox", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    result = user.run("egress", "bind", "box0")
    os.close(folder)
    assert result.returncode == 125 and "The sandbox is down" in result.stderr
    assert sandbox.info["pid"] not in processes()
