"""`egress reload`: the same execution under another policy."""
import contextlib
import json
import os
import socket
import threading
import time
from pathlib import Path

import pytest

from product import echoes
from web import Http2, ask, read_response
from world import OK, STRANGER, WAIT, echo, inside, read_all, read_until, sh, wait_for

TCP = "{host: ok.example.com, access: tcp, ports: [7000]%s}"
KEYED = "allow: [{host: ok.example.com, access: write, credential: {env: KEY}%s}]"


def test_a_revoked_flow_closes_at_both_ends_and_the_others_stay(up, serve):
    kept, revoked = serve(echo, 7000), serve(echo, 7000, STRANGER)
    sandbox = up("allow: ['ok.example.com:7000', 'no.test:7000']", "--tenant", "acme")
    before, address = sandbox.info, sandbox.resolve("no.test")
    staying, going = sandbox.connect(port=7000), sandbox.dial(address, 7000)
    assert echoes(staying) and echoes(going)
    sandbox.reload("allow: ['ok.example.com:7000']")
    assert isinstance(revoked.result(), ConnectionResetError)
    assert echoes(staying) and not echoes(going) and kept.accepted == 1
    with pytest.raises(ConnectionError):
        sandbox.dial(address, 7000).recv(1)
    assert revoked.accepted == 1 and {**sandbox.info, "policy": before["policy"]} == before
    assert sandbox.events() == ["start", "reload"] and sandbox.refusals() == ["revoked", "no-rule"]
    assert {record["tenant"] for record in sandbox.records()} == {"acme"}


@pytest.mark.parametrize("policy, stays", [
    ("allow: [%s]" % TCP % "", True),
    ("allow: ['*.example.com:7000']", True),
    ("allow: [%s]" % TCP % f", resolves_to: [{OK}]", True),
    ("allow: [%s]" % TCP % f", resolves_to: [{STRANGER}]", False),
    ("allow: [%s]\ndeny: [%s]" % (TCP % "", OK), False),
    ("allow: [%s]\ndeny: [ok.example.com]" % TCP % "", False),
    ("allow: [%s]" % TCP % ", max_sent: 1MiB", False),
    ("allow: [{host: ok.example.com, ports: [7000]}]", False),
    ("allow: ['ok.example.com:7001']", False),
])
def test_a_flow_closes_if_its_rule_became_stricter(up, serve, policy, stays):
    serve(echo, 7000)
    sandbox = up("allow: [%s]" % TCP % "")
    connections = [sandbox.connect(port=7000), sandbox.tunnel("ok.example.com:7000")[0]]
    assert all(map(echoes, connections))
    sandbox.reload(policy)
    assert [echoes(connection) for connection in connections] == [stays, stays]


@pytest.mark.parametrize("more, key, stays", [
    ("", "first-secret", True), ("", "other-secret", False),
    (", paths: [/x]", "first-secret", False)])
def test_a_response_on_its_way(up, secure_site, more, key, stays):
    go = threading.Event()
    secure_site.routes["/slow"] = lambda h: go.wait(WAIT) and h.reply(b"<first-secret>")
    sandbox = up(KEYED % "", env={"KEY": "first-secret"})
    connection = sandbox.secure()
    connection.sendall(b"GET /slow HTTP/1.1\r\nHost: ok.example.com\r\n\r\n")
    wait_for(lambda: secure_site.requests, "the request")
    sandbox.reload(KEYED % more, env={"KEY": key})
    go.set()
    if stays:
        assert read_response(connection).body == b"<************>"
    else:
        with pytest.raises(OSError):
            read_response(connection)
    assert Http2(sandbox.secure(protocols=["h2"])).ask("/x").status == 200
    assert secure_site.requests[-1].headers["Authorization"] == key


def test_a_pooled_connection_to_a_denied_address_is_not_used_again(up, secure_site):
    policy = "allow: [{host: ok.example.com, access: read}]"
    sandbox = up(policy)
    connection = sandbox.secure()
    assert ask(connection).status == 200
    sandbox.reload(f"{policy}\ndeny: [{OK}]")
    assert ask(connection).headers["Egress-Reason"] == "deny-listed"
    assert len(secure_site.requests) == 1


@pytest.mark.parametrize("policy, reached", [("allow: ['ok.example.com:7000']", 1), ("", 0)])
def test_a_dial_that_is_under_way(up, serve, dns, policy, reached):
    server, go = serve(echo, 7000), threading.Event()
    dns.records["ok.example.com"] = lambda: go.wait(WAIT) and [OK]
    sandbox = up("allow: ['ok.example.com:7000']")
    connection = sandbox.connect(port=7000)
    wait_for(lambda: dns.asked, "the lookup")
    sandbox.reload(policy)
    go.set()
    assert (echoes(connection), server.accepted) == (reached, reached)


def test_a_budget_survives_even_its_rules_absence(up, serve):
    server = serve(read_all, 7000)
    policy = "allow: [%s]" % TCP % ", max_sent: 1000"
    sandbox = up(policy)

    def arrives(size):
        with sandbox.connect(port=7000) as connection:
            connection.sendall(bytes(size))
        return server.result() == bytes(size)

    assert arrives(600)
    sandbox.reload("")
    sandbox.reload(policy.replace("allow: [", "allow: [no.test, ").replace("7000", "1, 7000"))
    assert not arrives(600) and arrives(300)
    sandbox.reload(policy.replace("1000", "500"))
    assert not arrives(1)


def test_a_budget_is_not_refilled_by_way_of_a_rate(up, site):
    def post(size):
        return ask(sandbox.connect(), method="POST", body=bytes(size)).status

    def post_in_turn():
        time.sleep(0.1)
        return post(60000) == 200

    policy = "allow: [{host: '%s', access: write, max_sent: %s}]"
    sandbox = up(policy % ("ok.example.com", "100kB"))
    assert [post(60000), post(60000)] == [200, 403]
    sandbox.reload(policy % ("*.example.com", "100kB"))
    assert [post(60000), post(1)] == [403, 200]
    sandbox.reload(policy % ("ok.example.com", "100kB/s"))
    wait_for(post_in_turn, "the rate to allow it")
    sandbox.reload(policy % ("ok.example.com", "100kB"))
    assert post(1) == 403 and len(site.requests) == 3


@pytest.mark.parametrize("before, after, stays", [
    ("", "query: [page]", False), ("query: [q]", "", True),
    ("paths: [/v1/slow]", "paths: [/v1/**]", True), ("max_sent: 1MB", "max_sent: 1MB/s", True)])
def test_an_upload_is_revoked_only_if_its_rule_narrowed(up, serve, before, after, stays):
    def receive(connection):
        heads.append(read_until(connection))
        return read_until(connection, b"end")

    heads, server = [], serve(receive, 80)
    policy = "allow: [{host: ok.example.com, access: write, %s}]"
    sandbox = up(policy % before)
    connection = sandbox.connect()
    connection.sendall(b"PUT /v1/slow?q=1 HTTP/1.1\r\nHost: ok.example.com\r\n"
                       b"Content-Length: 3\r\n\r\n")
    wait_for(lambda: heads, "the request")
    sandbox.reload(policy % after)
    with contextlib.suppress(ConnectionError):
        connection.sendall(b"end")
    assert (server.result() == b"end", "revoked" in sandbox.refusals()) == (stays, not stays)


def test_the_tables_follow_and_are_restored(up, serve):
    serve(echo, 7000, "10.3.0.1")
    sandbox = up("")
    with inside(sandbox.network):
        sh("nft", "flush", "ruleset")
    sandbox.reload("allow: ['10.3.0.0/24:7000']")
    connection = sandbox.dial("10.3.0.1", 7000)
    assert echoes(connection)
    sandbox.reload("")
    assert not echoes(connection)
    with pytest.raises(ConnectionRefusedError):
        sandbox.dial("10.3.0.1", 7000)
    with inside(sandbox.network):
        rules = sh("nft", "list", "ruleset")
    assert "policy drop" in rules and "10.3.0.0" not in rules


def test_a_bind_restores_a_table_that_the_workload_changed(up):
    def nft(*words):
        with inside(sandbox.network):
            return sh("nft", *words)

    sandbox = up("")
    sandbox.bind("")
    loaded = nft("list", "ruleset")
    nft("insert", "rule", "inet", "egress", "output", "tcp", "dport", "4444", "accept")
    assert "4444" in nft("list", "ruleset")
    sandbox.bind("allow: [other.example.com]")
    assert nft("list", "ruleset") == loaded


def test_no_packet_is_lost_to_a_reload(up):
    sandbox, done, answers = up(), threading.Event(), []

    def resolve():
        while not done.is_set() and len(answers) < 10**6:
            answers.append(None)
            answers[-1] = sandbox.resolve("ok.example.com")

    thread = threading.Thread(target=resolve)
    thread.start()
    try:
        for number in range(20):
            sandbox.reload(f"allow: [ok.example.com, 10.3.{number}.0/24]")
    finally:
        done.set()
        thread.join()
    assert len(set(answers)) == 1 and answers[0]


@pytest.mark.parametrize("policy, cause", [
    ("allow: [no.test", "invalid YAML"),
    (KEYED % "", "secret is missing"),
    ("pinned: {ipv4: 100.80.0.0/16}", "for life"),
    ("inbound: [{port: 7101, from: '::1'}, {port: 7100, from: '::1'}]", "already in use"),
])
def test_a_faulty_policy_keeps_the_old_one(up, serve, policy, cause):
    serve(echo, 7000)
    sandbox = up("allow: ['ok.example.com:7000']")
    connection = sandbox.connect(port=7000)
    with socket.create_server(("", 7100)):
        result = sandbox.change("reload", policy)
    assert result.returncode == 125 and cause in result.stderr and "unchanged" in result.stderr
    assert echoes(connection) and echoes(sandbox.connect(port=7000))
    assert sandbox.state() == "up" and sandbox.events() == ["start"]
    socket.create_server(("", 7101)).close()


def test_the_pinned_ranges_and_the_rules_origins_carry_over(up, site):
    sandbox = up("pinned: {ipv4: 100.80.0.0/16}")
    sandbox.reload("", "--allow", "ok.example.com")
    assert sandbox.resolve("ok.example.com").startswith("100.80.")
    assert ask(sandbox.connect()).status == 200
    assert sandbox.records()[-1]["rule_origin"] == "--allow ok.example.com"


def test_a_workload_that_jams_its_table_cannot_stop_a_reload(up, serve):
    serve(echo, 7000)
    sandbox = up("allow: ['ok.example.com:7000']")
    connection = sandbox.connect(port=7000)
    assert echoes(connection)
    with inside(sandbox.network):
        sh("nft", "flush ruleset; add table inet egress; add chain inet egress input")
    result = sandbox.change("reload", "")
    assert result.returncode == 0 and "table inside" in result.stderr and not echoes(connection)


def test_the_folder_is_public_and_its_files_keep_their_inodes(up, secure_site):
    sandbox = up("", preexec_fn=lambda: os.umask(0o077))
    folder = Path(sandbox.info["folder"])
    inodes = {path.name: path.stat().st_ino for path in folder.iterdir()}
    assert set(inodes) == {"resolv.conf", "ca.pem", "ca-bundle.pem", "cacerts", "chromium.json"}
    assert {path.stat().st_mode for path in folder.iterdir()} == {0o100644}
    assert folder.stat().st_mode == 0o40755 and sandbox.info["ca"] is None
    assert json.loads((folder / "chromium.json").read_text()) == {"CACertificates": []}
    roots = (folder / "ca-bundle.pem").read_text()
    sandbox.reload("", "--read", "ok.example.com", env={"SSL_CERT_FILE": ""})
    assert {path.name: path.stat().st_ino for path in folder.iterdir()} == inodes
    assert (folder / "ca-bundle.pem").read_text() == roots + Path(sandbox.info["ca"]).read_text()
    assert ask(sandbox.secure()).status == 200


@pytest.mark.parametrize("absent", [False, True])
def test_a_query_that_another_host_issued_is_forgotten_when_a_secret_is_added(
        up, secure_site, dns, absent):
    dns.records["other.example.com"] = dns.records["ok.example.com"]
    secure_site.routes["/go"] = lambda h: h.reply(b"", 302, Location="https://ok.example.com/x?q=1")
    policy = """allow: [{host: other.example.com, access: read},
                       {host: ok.example.com, access: read%s}]"""
    sandbox = up(policy % "")
    ask(sandbox.secure("other.example.com"), "/go", host="other.example.com")
    for more, status in ("", 200), (", credential: {env: KEY}", 403):
        if absent:
            sandbox.reload("")
        sandbox.reload(policy % more, env={"KEY": "a-long-secret"})
        assert ask(sandbox.secure(), "/x?q=1").status == status
