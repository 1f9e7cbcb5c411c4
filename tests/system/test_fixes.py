"""Each printed fix is applied word for word. Its request then passes, and a wider one does not."""
import json
import re
import ssl

import pytest

from fixes import SOLE, apply_fix
from test_downloads import URL, succeed
from test_ports import visit, works
from test_read import packet
from test_tunnel import ECH
from web import ask
from world import HOST, OK, STRANGER, WAIT, echo


def http(path="/a", method="GET", host="ok.example.com", **more):
    def passes(sandbox):
        if sandbox.query(host)[3] & 15:
            return False
        return ask(sandbox.secure(host), path, host, method, **more).status == 200
    return passes


def tunnel(target):
    return lambda sandbox: sandbox.tunnel(target)[1] == 200


def raw(data, port=443):
    def passes(sandbox):
        try:
            with sandbox.connect(port=port) as connection:
                connection.sendall(data)
                return connection.recv(len(data)) == data
        except ConnectionError:
            return False
    return passes


def push(ref, new="1"):
    body = packet(f"{'2' * 40} {new * 40} refs/heads/{ref}") + b"0000"
    return http("/r/git-receive-pack", "POST", body=body)


def tool(name):
    return http(method="POST", body=json.dumps({"name": name}).encode())


def push_token(sandbox):
    ask(sandbox.secure(), "/v2/")
    return http("/token?scope=repository:a:pull,push")(sandbox)


def nameless(sandbox):
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        return bool(context.wrap_socket(sandbox.connect(port=443)))
    except OSError:
        return False


READ, POST = SOLE % "access: read", http(method="POST")
FLAG, NONE = ["--read", "ok.example.com"], "allow:\n"
PRESET = ["--preset", "pypi=ok.example.com"]
PUSHES = SOLE % "access: write, protocol: git-push, refs: [refs/heads/a]"
CASES = [
    ("no-rule", NONE, [], http(), POST),
    ("no-rule", NONE, [], tunnel("ok.example.com:7000"), tunnel("ok.example.com:443")),
    ("no-rule", NONE, [], tunnel(f"{OK}:7000"), tunnel(f"{OK}:443")),
    ("port-not-allowed", READ, [], tunnel("ok.example.com:7000"), POST),
    ("private-address", NONE, [], tunnel("10.0.0.5:7000"), tunnel("10.0.0.6:7000")),
    ("private-address", NONE, ["--allow", "db.test:7000"], tunnel("db.test:7000"),
     tunnel("db.test:443")),
    ("private-address", "allow:\n- '*.test:7000'", [],
     tunnel("db.test:7000"), tunnel("db2.test:7000")),
    ("port-not-allowed", "allow:\n- {host: db.test, resolves_to: [10.0.0.5]}", [],
     tunnel("db.test:7000"), tunnel("db.test:7001")),
    ("outside-resolves-to", "allow:\n- {host: db.test, access: tcp, ports: [7000], resolves_to: "
     "[10.1.0.0/24]}", [], tunnel("db.test:7000"), tunnel("10.0.0.5:7000")),
    ("host-address", NONE, ["--allow", "own.test:7000"], tunnel("own.test:7000"),
     tunnel(f"{HOST}:7000")),
    *((reason, policy, flags, request, wider) for policy, flags in [(READ, []), (NONE, FLAG)]
      for reason, request, wider in [
        ("method-not-allowed", POST, http("/b", "POST")),
        ("method-not-allowed", http(method="OPTIONS"), POST),
        ("query-not-allowed", http("/a?q=1"), http("/a?r=1")),
        ("body-not-allowed", http(body=b"x"), POST),
        ("path-too-long", http("/a/" + "b" * 1100), http("/c/" + "b" * 1100)),
        ("upgrade-not-allowed", http(Connection="upgrade", Upgrade="websocket"), POST),
        ("query-not-allowed", http("/r/info/refs?service=git-upload-pack"), push("a")),
        ("query-not-allowed", http("/r/info/refs?service=git-receive-pack"), push("main")),
        ("sni-missing", nameless, tunnel("ok.example.com:7000"))]),
    ("method-not-allowed", "allow:\n- {host: '*.example.com', access: read}", [],
     lambda box: POST(box) and http("/b")(box), http("/a", "POST", "other.example.com")),
    ("method-not-allowed", SOLE % "access: write, methods: [GET], credential: {env: KEY}", [], POST,
     http("/b", "POST")),
    ("path-not-allowed", SOLE % "access: read, paths: [/x]", [], http(), http("/b")),
    ("path-not-allowed", SOLE % "access: read, paths: [/x]", [], POST, http("/x", "POST")),
    ("path-not-allowed", SOLE % "access: write, paths: [/x]", [], POST, http(method="DELETE")),
    ("not-a-download", NONE, PRESET, lambda box: http("/login")(box) and http("/simple/a/")(box),
     http("/logout")),
    ("method-not-allowed", NONE, PRESET, lambda box: POST(box) and http("/simple/a/")(box),
     http("/b", "POST")),
    ("query-not-allowed", NONE, PRESET, http("/simple/a/?q=1"), http("/simple/b/?q=1")),
    ("max-sent", SOLE % "access: write, max_sent: 1kB", [], http(body=bytes(5000)),
     http(body=bytes(7000))),
    ("ref-not-allowed", PUSHES, [], push("b"), push("main")),
    ("ref-deletion", PUSHES, [], push("a", "0"), push("main", "0")),
    ("value-not-allowed", SOLE % "access: write, body: {at: /name, allow: a}", [], tool("b"),
     tool("c")),
    ("not-a-pull", SOLE % "access: read, protocol: oci-pull", [], push_token,
     http("/v2/a/blobs/uploads/", "POST")),
    ("ech-refused", SOLE % "ports: [7000]", [], raw(ECH, 7000), raw(b"SSH-2.0-x\r\n\r\n", 7000)),
    ("bad-request", SOLE % "ports: [443, 7000]", [], raw(b"SSH-2.0-x\r\n\r\n", 7000),
     nameless)]


def denials(sandbox):
    return json.loads(ask(sandbox.proxy(), "/denials").body)


@pytest.mark.parametrize("reason, policy, flags, request_, wider", CASES,
                         ids=[f"{number}-{case[0]}" for number, case in enumerate(CASES)])
def test_the_fix_passes_the_request_and_no_wider_one(up, serve, secure_site, dns, reason, policy,
                                                     flags, request_, wider):
    dns.records.update({"db.test": ["10.0.0.5"], "db2.test": ["10.0.0.6"], "own.test": [HOST],
                        "other.example.com": [OK]})
    for address in OK, "10.0.0.5", "10.0.0.6":
        serve(echo, 7000, address)
    secure_site.routes["/v2/"] = lambda handler: handler.reply(
        b"", 401, WWW_Authenticate=f'Bearer realm="{URL}/token"')
    serve(echo, 7000, HOST, network="/proc/self/ns/net")
    sandbox = up(policy, *flags, env={"KEY": "a-secret"})
    assert not request_(sandbox)
    (denial,) = denials(sandbox)
    policy, flags = apply_fix(denial["fix"], policy, flags)
    fixed = up(policy, *flags, env={"KEY": "a-secret"})
    assert denial["reason"] == reason and request_(fixed), (denial["fix"], denials(fixed))
    assert not wider(fixed), denial["fix"]
    assert "credential" not in policy or secure_site.requests[-1].headers["Authorization"]


def test_the_fixes_that_edit_a_lock(user, up, secure_site):
    def fetches(lock, *paths):
        user.write("urls.txt", lock)
        sandbox = up(READ, "--lock", "urls.txt")
        return [http(path)(sandbox) for path in paths], denials(sandbox)

    passed, (denial,) = fetches(f"{URL}/x", "/a")
    assert passed == [False] and "add it to the lock" in denial["fix"]
    passed, (denial,) = fetches(f"{URL}/x\n{URL}{denial['request'].split()[1]}", *["/a"] * 20)
    assert passed[0] and not passed[-1] and "times=N after it" in denial["fix"]
    assert fetches(f"{URL}/a times=2", *["/a"] * 17, "/b")[0] == [True] * 16 + [False] * 2


def test_the_fix_that_edits_the_deny_list(up, secure_site):
    sandbox = up(READ + "deny: [ok.example.com]")
    assert not http()(sandbox) and "take it off the deny list" in denials(sandbox)[0]["fix"]
    sandbox.reload(READ + "deny: []")
    assert http()(sandbox) and not POST(sandbox)


def test_the_fix_that_admits_a_client(user, up, serve):
    policy = "inbound: [{port: 7000, from: [10.0.0.1%s]}]"
    with user.start("egress", "run", "-p", user.write("p.yaml", policy % ""), "--",
                    "sh", "-c", "echo up; cat") as run:
        assert run.stdout.readline() == "up\n" and not works(visit)
        client = re.search(r'add (".*") to `from`', run.communicate("", WAIT)[1])[1]
    serve(echo, 7000, "0.0.0.0", network=up(policy % f", {client}").network)
    assert works(visit) and not works(visit, STRANGER)


def test_every_place_prints_the_same_fix(user, site):
    result = user.confined("curl -sD head -d x http://ok.example.com/a; "
                           "curl -s $EGRESS_PROXY/denials >list", *FLAG, "--log", "../log")
    fix = json.loads((user.folder / "list").read_text())[0]["fix"]
    assert fix == ('add the rule {host: "ok.example.com", access: write, ports: [80], '
                   'methods: ["POST"], paths: ["/a"]}')
    assert all(fix in text for text in [
        result.stdout, result.stderr, (user.folder / "head").read_text(),
        user.run("egress", "explain", *FLAG, "--method", "POST", "http://ok.example.com/a").stdout,
        user.run("egress", "learn", "--from", "../log", *FLAG).stdout])


def test_the_workload_tells_policy_from_an_outage_and_sees_only_its_own(up, dns):
    sandbox = up(SOLE % "access: tcp, ports: [7000]")
    for number in range(50):
        sandbox.query(f"h{number}.test")
    sandbox.tunnel("ok.example.com:7000")
    for _ in range(2):
        sandbox.query("h30.test")
    latest = denials(sandbox)
    assert len(latest) == 32 and [(one["host"], one["decision"], one["times"])
                                  for one in latest[:2]] == [
        ("h30.test", "deny", 3), ("ok.example.com", "error", 1)]
    sandbox.bind("allow: []")
    assert denials(sandbox) == []


@pytest.mark.parametrize("script, status", [
    (f"curl -s {URL}", 0), ("curl -s http://no.test; true", 123), ("curl -s http://no.test", 6),
    ("curl -s http://ok.example.com; true", 0)])
def test_fail_on_denial(user, secure_site, script, status):
    assert user.confined(script, *FLAG, "--fail-on-denial").returncode == status


def test_a_redirect_to_a_host_that_is_allowed_later_keeps_its_query(user, up, secure_site, dns):
    dns.records["other.example.com"] = [OK]
    secure_site.routes["/go"] = lambda h: h.reply(b"", 302, Location="//other.example.com/?sig=1")
    sandbox = up(READ)
    ask(sandbox.secure(), "/go")
    succeed(user.run("egress", "allow", sandbox.name, "--read", "other.example.com"))
    assert [http(path, host="other.example.com")(sandbox) for path in ("/?sig=1", "/?sig=2")] == [
        True, False]
