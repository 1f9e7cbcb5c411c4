"""What the log and the metrics say of traffic, and a policy that follows its file."""
import json
import re
import socket
import ssl
import subprocess
import urllib.request

import pytest

from product import find_program, processes
from test_downloads import URL, succeed
from web import ask
from world import read_all, wait_for

POLICY = """allow:
  - {host: ok.example.com, access: write, ports: [443]}
  - {host: ok.example.com, access: tcp, ports: [7000]}"""


def ends(sandbox):
    return [record for record in sandbox.records(ends=True) if record["event"] == "end"]


@pytest.fixture
def busy(up, secure_site, serve):
    """A sandbox that has made three requests and one connection, and was denied two names."""
    secure_site.routes["/gone"] = lambda handler: handler.reply(b"no", 404)
    serve(lambda connection: connection.sendall(bytes(len(read_all(connection)) // 2)), 7000)
    sandbox = up(POLICY, "--tenant", 'a"b\\c')
    with sandbox.secure() as connection:
        ask(connection, "/up", method="PUT", body=bytes(5_000_000))
        ask(connection, "/gone")
        connection.sendall(b"POST /chunks HTTP/1.1\r\nHost: ok.example.com\r\nConnection: close\r\n"
                           b"Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n")
        read_all(connection)
    with sandbox.connect(port=7000) as connection:
        connection.sendall(bytes(3_000_000))
        connection.shutdown(socket.SHUT_WR)
        assert len(read_all(connection)) == 1_500_000
    for name in "a.test", "b.test":
        sandbox.query(name)
    wait_for(lambda: len(ends(sandbox)) == 4, "the records")
    return sandbox


def test_the_log_tells_an_upload_from_a_404(user, busy):
    assert {(r.get("request"), r.get("status"), r["sent"], r["received"]) for r in ends(busy)} == {
        ("PUT /up", 200, 5_000_000, 6), ("GET /gone", 404, 0, 2), ("POST /chunks", 200, 3, 6),
        (None, None, 3_000_000, 1_500_000)}
    assert all(0 <= record["ms"] < 60_000 for record in ends(busy))
    summary = json.loads(succeed(user.run("egress", "log", busy.log, "--json")))
    assert summary["traffic"][0] == {"times": 3, "host": "ok.example.com", "port": 443,
                                     "sent": 5_000_003, "received": 14}
    assert re.search(r"5000003 +14  ok.example.com:443", user.run("egress", "log", busy.log).stdout)
    assert summary["policies"][0]["policy"] == json.loads(
        user.run("egress", "ls", "--json").stdout)[0]["policy"]


def test_a_tunnel_counts_every_byte_that_the_server_saw(up, serve, authority):
    counts = []

    def relay(connection):
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = authority.server("ok.example.com").wrap_bio(incoming, outgoing, server_side=True)
        while data := connection.recv(1 << 16):
            incoming.write(data)
            try:
                tls.read()
            except OSError:
                pass
            reply = outgoing.read()
            counts.append((len(data), len(reply)))
            connection.sendall(reply)

    server = serve(relay, 443)
    sandbox = up()
    with authority.client().wrap_socket(sandbox.connect(port=443),
                                        server_hostname="ok.example.com") as client:
        client.sendall(bytes(1000))
        client.shutdown(socket.SHUT_WR)
        read_all(client)
    server.result()
    (end,) = wait_for(lambda: ends(sandbox), "the record")
    assert [end["sent"], end["received"]] == [sum(column) for column in zip(*counts)]


def samples(text):
    return {re.sub(r'sandbox=.*job_name="",?', "", line.rpartition(" ")[0]): float(line.split()[-1])
            for line in text.splitlines() if not line.startswith("#")}


def test_the_metrics_agree_with_the_server(user, busy, secure_site, programs):
    with user.start("egress", "metrics", "--listen", "9464") as server:
        try:
            wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", 9464)) == 0, "the server")
            text = urllib.request.urlopen("http://127.0.0.1:9464/metrics").read().decode()
        finally:
            server.terminate()
    assert server.returncode == 0 and "a.test" not in text
    found = samples(text)
    assert found["egress_sent_bytes_total{}"] == 3_000_000 + sum(
        len(request.body) for request in secure_site.requests)
    assert found.items() >= {
        "egress_received_bytes_total{}": 1_500_014, "egress_connections_total{}": 1,
        'egress_requests_total{status="2xx"}': 2, 'egress_requests_total{status="4xx"}': 1,
        'egress_decisions_total{decision="deny",reason="no-rule"}': 2}.items()
    subprocess.run([find_program(programs, "debian/usr/bin/promtool"), "check", "metrics"],
                   input=text, text=True, check=True, timeout=60)
    busy.bind("allow: []")
    assert samples(succeed(user.run("egress", "metrics")))["egress_sent_bytes_total{}"] == 0


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_follow_shows_each_new_record_once_across_a_rotation(user, up, flags):
    sandbox = up()
    with user.start("timeout", "60", "egress", "log", sandbox.log, "--follow",
                    "--since", "2000-01-01", "--decision", "deny", *flags) as follow:
        lines = []
        for name in "a", "b", "c":
            sandbox.query(f"{name}.test")
            lines.append(follow.stdout.readline())
            sandbox.log.rename(f"{sandbox.log}.{name}")
            user.write(sandbox.log, "")
        follow.terminate()
    hosts = [json.loads(line)["host"] if flags else line.split()[3] for line in lines]
    assert hosts == ["a.test", "b.test", "c.test"]


@pytest.mark.parametrize("redirect", ["| cat", ">out; cat out"])
def test_the_log_may_be_standard_output(user, secure_site, redirect):
    result = user.run("sh", "-c", "egress run --read ok.example.com --log - -- "
                      f"curl -so /dev/null {URL} {redirect}")
    user.write("copy", result.stdout)
    assert "Verified" in succeed(user.run("egress", "log", "./copy", "--verify"))
    assert '"GET /"' in result.stdout and not (user.folder / "-").exists()


def test_follow_takes_a_changed_file_to_the_sandbox_until_a_bind(user, up):
    before = processes()
    sandbox = up("allow: [a.test]", "--follow")

    def allows(name):
        return sandbox.query(name)[3] & 15 == 0

    def listed():
        return json.loads(user.run("egress", "ls", "--json").stdout)[0]

    user.write("box0.yaml", "allow: [b.test")
    assert "box0.yaml:" in wait_for(lambda: listed().get("stale"), "the fault")
    assert allows("a.test") and 'job_name=""} 1\n' in user.run("egress", "metrics").stdout
    user.write("box0.yaml", "allow: [b.test]")
    wait_for(lambda: "stale" not in listed(), "the reload")
    assert allows("b.test") and not allows("a.test")
    running = processes()
    succeed(user.run("egress", "bind", sandbox.name))
    user.write("box0.yaml", "allow: [c.test]")
    wait_for(lambda: len(processes() - before) < len(running - before), "the follower to end")
    assert not allows("c.test")
