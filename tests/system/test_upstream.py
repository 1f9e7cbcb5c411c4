"""A corporate proxy upstream, played by Squid, and a resolver of the operator's choice."""
import base64
import socket
import threading
from pathlib import Path

import pytest

import daemons
from product import echoes
from web import Site, ask
from world import HOST, INTERNET, OK, RESOLVER, STRANGER, echo, inside, read_until

SQUID = "192.175.48.31"
VIA = ["--upstream-proxy", f"http://{SQUID}:3128"]
LOGIN = "builder:pass word:@1"
AUTH = {"EGRESS_UPSTREAM_AUTH": LOGIN}
TCP = "allow: [{host: ok.example.com, access: tcp, ports: [7000]%s}]"


@pytest.fixture(scope="module")
def squid(scratch):
    """Wants a password, and knows inside.example.com, which the host cannot resolve."""
    folder = scratch / "squid"
    folder.mkdir()
    folder.chmod(0o777)
    (folder / "hosts").write_text(f"{OK} ok.example.com inside.example.com\n{STRANGER} no.test\n")
    (folder / "check").write_text("""#!/bin/sh
        while read -r line; do
            case $line in "builder pass%20word"*1) echo OK;; *) echo ERR;; esac
        done""")
    (folder / "check").chmod(0o755)
    (folder / "squid.conf").write_text(f"""
        http_port {SQUID}:3128
        http_port {SQUID}:3130
        tcp_outgoing_address {SQUID}
        visible_hostname squid.test
        hosts_file {folder}/hosts
        auth_param basic program {folder}/check
        auth_param basic children 1
        acl known proxy_auth REQUIRED
        acl strict localport 3130
        acl tls port 443
        acl secret urlpath_regex ^/secret
        http_access deny strict CONNECT !tls
        http_access deny secret
        http_access allow known
        cache deny all
        cache_effective_user nobody
        access_log none
        cache_log {folder}/cache.log
        pid_filename none
        netdb_filename none
        pinger_enable off
        mime_table /dev/null
        icon_directory {folder}
        error_directory {folder}
        unlinkd_program /bin/cat
        logfile_daemon /bin/cat
        shutdown_lifetime 0 seconds""")
    with daemons.daemon([daemons.SERVERS / "sbin/squid", "-N", "-n", "egresstests", "-f",
                         folder / "squid.conf"], 3128):
        yield


def caller(connection):
    connection.sendall(connection.getpeername()[0].encode())


def who_calls(sandbox, name="ok.example.com"):
    """The address that a server which speaks first sees, or nothing."""
    try:
        return sandbox.connect(name, 7000).recv(100).decode()
    except ConnectionError:
        return ""


def test_a_name_for_loopback_is_never_left_to_the_upstream_proxy(up, serve):
    upstream = serve(read_until, 3129, SQUID)
    sandbox = up("allow: ['localhost:7000', 'ok.example.com:7000']",
                 "--upstream-proxy", f"http://{SQUID}:3129")
    for name in "localhost", "ok.example.com":
        assert sandbox.tunnel(f"{name}:7000")[1] != 200
    assert upstream.result().startswith(b"CONNECT ok.example.com:7000") and upstream.accepted == 1


def reached_by_host(capture, protocols=(socket.IPPROTO_TCP, socket.IPPROTO_UDP)):
    return {socket.inet_ntoa(packet[16:20]) for packet in capture.settle()
            if packet[12:16] == socket.inet_aton(HOST) and packet[9] in protocols}


def dialled(sandbox):
    return [r for r in sandbox.records() if r.get("via") == "tcp"][-1]


def test_every_kind_of_access_goes_through_it(squid, user, site, secure_site, capture):
    result = user.confined(
        "curl -sS http://inside.example.com/ https://ok.example.com/; curl -s https://no.test/;"
        "cat ../shown/* /proc/*/environ /proc/*/cmdline", "--allow", "inside.example.com", "--read",
        "ok.example.com", *VIA, "--upstream-auth", user.write("../shown/auth", LOGIN + "\n"),
        "--ro", "../shown", "--log", "log")
    assert result.stdout.startswith("hello\n" * 2) and "no.test: no rule" in result.stderr
    seen = result.stdout + result.stderr + (user.folder / "log").read_text()
    assert "pass word" not in seen and base64.b64encode(LOGIN.encode()).decode() not in seen
    assert not site.saw("Proxy-Authorization")
    assert reached_by_host(capture) == {SQUID} and not capture.saw("no.test")


STRICT = ["--upstream-proxy", f"http://{SQUID}:3130"]


@pytest.mark.parametrize("access", ["tunnel", "write"])
def test_plain_http_is_forwarded_where_connect_is_only_for_443(squid, up, site, capture, access):
    site.routes["/missing"] = lambda handler: handler.reply(b"what a proxy might quote", 404)
    sandbox = up(f"allow: [{{host: ok.example.com, access: {access}}}]", *STRICT, env=AUTH)
    connection = sandbox.connect()
    assert ask(connection).body == b"hello\n"
    assert ask(connection, "/a?b", method="POST", body=b"x" * 300000).status == 200
    assert [(r.path, len(r.body)) for r in site.requests] == [("/", 0), ("/a?b", 300000)]
    missing = ask(connection, "/missing")
    assert (missing.status, missing.body) == (404, b"")
    for request in {"path": "/secret"}, {"method": "TRACE"}, {"body": b"x"}:
        refused = ask(sandbox.connect(), **request)
        assert (refused.status, refused.headers["Egress-Reason"]) == (502, "upstream-proxy-failed")
    assert len(site.requests) == 3 and not site.saw("Proxy-Authorization")
    assert reached_by_host(capture) == {SQUID}


def test_a_forwarded_request_goes_to_the_port_that_was_allowed(squid, up, site, serve):
    other = Site()
    serve(other, 8080)
    sandbox = up("allow: [{host: ok.example.com, access: tunnel, ports: [8080]}]", *STRICT,
                 env=AUTH)
    assert ask(sandbox.connect(port=8080)).status == 200
    assert (len(other.requests), site.server.accepted) == (1, 0)


def test_nothing_else_is_forwarded(squid, up, site, serve):
    server = serve(caller, 7000)
    assert who_calls(up(TCP % "", *STRICT, env=AUTH)) == "" and server.accepted == 0
    vetting = up("allow: [ok.example.com]", *STRICT, "--upstream-vet", env=AUTH)
    assert ask(vetting.connect()).status == 502 and site.server.accepted == 0


def test_the_log_says_that_vetting_is_delegated(squid, up, serve, dns):
    serve(caller, 7000)
    dns.records["proxy.corp.test"] = [SQUID]
    sandbox = up(TCP % "", "--upstream-proxy", "http://proxy.corp.test:3128/", env=AUTH)
    assert who_calls(sandbox) == SQUID
    # Squid looks up its first client's address.
    assert {name for name in dns.asked if not name.endswith(".arpa")} == {"proxy.corp.test"}
    record = dialled(sandbox)
    assert (record["vetting"], record["upstream"]) == ("delegated", "proxy.corp.test:3128")
    assert "address" not in record
    assert LOGIN.encode() not in Path(f"/proc/{sandbox.info['pid']}/environ").read_bytes()


@pytest.mark.parametrize("policy, flags, refusal", [
    (TCP % f", resolves_to: [{OK}]", [], "outside-resolves-to"),
    (TCP % "" + "\ndeny: [10.2.0.5]", [], "deny-listed"),
    (TCP % "", ["--upstream-vet"], "private-address"),
    ("allow: []", ["--audit"], "private-address")])
def test_a_limit_on_addresses_is_still_enforced(squid, up, serve, dns, policy, flags, refusal):
    server = serve(caller, 7000, "0.0.0.0")
    sandbox = up(policy, *VIA, *flags, env=AUTH)
    assert who_calls(sandbox) == SQUID
    assert dialled(sandbox)["address"] == OK and "vetting" not in dialled(sandbox)
    dns.records["ok.example.com"] = ["10.2.0.5"]
    assert who_calls(sandbox) == "" and sandbox.refusals() == [refusal] and server.accepted == 1


def test_a_reload_that_limits_addresses_closes_a_delegated_flow(squid, up, serve):
    serve(echo, 7000)
    sandbox = up(TCP % "", *VIA, env=AUTH)
    connection = sandbox.connect(port=7000)
    sandbox.reload(TCP % "")
    assert echoes(connection)
    sandbox.reload(TCP % f", resolves_to: [{OK}]")
    assert not echoes(connection) and echoes(sandbox.connect(port=7000))


def test_the_bypass_list(squid, up, serve):
    serve(caller, 7000, "0.0.0.0")
    sandbox = up(f"allow: ['ok.example.com:7000', 'no.test:7000', '{OK}:7000', '{STRANGER}:7000']",
                 *VIA, "--upstream-bypass", f"**.com,{STRANGER}", env=AUTH)
    assert [who_calls(sandbox), who_calls(sandbox, "no.test")] == [HOST, SQUID]
    assert [sandbox.dial(a, 7000).recv(100).decode() for a in (OK, STRANGER)] == [SQUID, HOST]


@pytest.mark.parametrize("url, login, detail", [
    (f"{SQUID}:3128", "builder:wrong", "it answered 407"), (f"{SQUID}:1", LOGIN, "refused"),
    ("nowhere.test", LOGIN, "does not resolve"), (f"{SQUID}:2", LOGIN, "not HTTP"),
    (f"{SQUID}:3", LOGIN, "closed")])
def test_a_failure_is_never_followed_by_a_direct_dial(squid, up, site, serve, url, login, detail):
    serve(lambda c: read_until(c) and c.sendall(b"SSH-2.0\r\n\r\n"), 2, SQUID)
    serve(read_until, 3, SQUID)
    sandbox = up("allow: [ok.example.com]", "--upstream-proxy", url,
                 env={"EGRESS_UPSTREAM_AUTH": login})
    response = ask(sandbox.connect())
    assert (response.status, response.headers["Egress-Reason"]) == (502, "upstream-proxy-failed")
    assert detail in response.body.decode() and site.server.accepted == 0


def test_what_follows_its_answer_in_one_write_is_not_lost(up, serve):
    def answer(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r")
        connection.sendall(b"\nbanner")

    serve(answer, 3, SQUID)
    assert who_calls(up(TCP % "", "--upstream-proxy", f"{SQUID}:3")) == "banner"


@pytest.mark.parametrize("flags, cause", [
    (["--upstream-proxy", "http://me:hunter2@proxy.test"], "--upstream-auth"),
    (["--upstream-proxy", "socks5://proxy.test"], "plain HTTP"),
    (["--upstream-proxy", "http://proxy.test/x"], "not a proxy's URL"),
    (["--upstream-bypass", "a.test"], "need a proxy"),
    ([*VIA, "--upstream-bypass", ".a.test"], "**.a.test"),
    ([*VIA, "--upstream-auth", "/etc/passwd"], "USER:PASSWORD"),
    ([*VIA, "--env", "EGRESS_UPSTREAM_AUTH"], "Do not pass it in"),
    (["--resolver", "dns.test"], "takes an address")])
def test_bad_flags_start_nothing(user, flags, cause):
    result = user.confined("true", *flags, env=AUTH)
    assert result.returncode == 125 and cause in result.stderr and "hunter2" not in result.stderr


def test_a_resolver_of_ones_own(up, site, capture):
    with inside(INTERNET):
        relay = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        onward = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)

    def forward_both_families():
        for _ in range(2):
            query, peer = relay.recvfrom(512)
            onward.sendto(query, (RESOLVER, 53))
            relay.sendto(onward.recv(512), peer)

    with relay, onward:
        relay.bind((SQUID, 5353))
        threading.Thread(target=forward_both_families, daemon=True).start()
        sandbox = up("allow: [ok.example.com]", "--resolver", f"{SQUID}:5353")
        assert ask(sandbox.connect()).status == 200
    assert reached_by_host(capture, [socket.IPPROTO_UDP]) == {SQUID}
