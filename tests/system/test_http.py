"""Plain HTTP under `tunnel`, and the proxy port."""
import os
import socket
import threading

import pytest

from web import ask, read_response
from world import OK, echo, read_all, read_until, wait_for

GET = b"GET / HTTP/1.1\r\nHost: ok.example.com\r\n\r\n"


@pytest.fixture(params=["transparent", "connect"])
def client(request, up, serve):
    sandbox = up()
    if request.param == "connect":
        return lambda: sandbox.tunnel("ok.example.com:80")[0]
    return sandbox.connect


@pytest.mark.parametrize("path, host", [
    ("/", "no.test"), ("/", "ok.example.com:81"), ("/", OK),
    ("http://no.test/", "ok.example.com"), ("http://ok.example.com/", "no.test")])
def test_host_is_checked_on_every_request(client, site, path, host):
    connection = client()
    assert ask(connection, host="OK.example.com.:80").status == 200
    response = ask(connection, path, host)
    assert (response.status, response.headers["Egress-Reason"]) == (421, "host-mismatch")
    assert ask(connection).status == 200
    assert len(site.requests) == 2 and site.server.accepted == 1


def test_pipelined_requests_are_each_checked_and_answered_in_order(client, site):
    connection = client()
    connection.sendall(GET + GET.replace(b"ok.example.com", b"no.test") + GET)
    connection.shutdown(socket.SHUT_WR)
    statuses = [part[:3] for part in read_all(connection).split(b"HTTP/1.1 ")[1:]]
    assert statuses == [b"200", b"421", b"200"] and not site.saw("no.test")


@pytest.mark.parametrize("sent", [
    b"POST / HTTP/1.1\r\nHost: ok.example.com\r\nContent-Length: 3\r\n"
    b"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    b"CONNECT no.test:443 HTTP/1.1\r\nHost: ok.example.com\r\n\r\n",
    b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"SSH-2.0-OpenSSH\r\n", b"\x00\x01"])
def test_what_cannot_be_checked_gets_400_and_a_close(client, site, sent):
    connection = client()
    connection.sendall(sent + GET)
    reply = read_all(connection)
    assert reply.startswith(b"HTTP/1.1 400") and reply.count(b"HTTP/1.1") == 1
    assert site.requests == []


def test_an_upgrade_that_the_server_declines_opens_nothing(client, site):
    connection = client()
    assert ask(connection, Connection="Upgrade", Upgrade="websocket").status == 200
    assert ask(connection, host="no.test").status == 421


def test_a_101_that_was_not_asked_for_opens_nothing(client, site):
    site.routes["/"] = lambda h: h.reply(b"", 101, Connection="Upgrade", Upgrade="h2c")
    assert ask(client(), Connection="Upgrade", Upgrade="h2c").status == 502
    assert not site.saw("h2c")


def test_a_frame_in_the_same_write_as_the_101_is_kept(client, serve):
    def switch(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"
                           b"\x81\x02hi")
        echo(connection)

    serve(switch, 80)
    connection = client()
    connection.sendall(GET[:-2] + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\nearly")
    assert b"101" in read_until(connection)
    connection.sendall(b" late")
    connection.shutdown(socket.SHUT_WR)
    assert read_all(connection) == b"\x81\x02hiearly late"


@pytest.mark.parametrize("chunked", [False, True])
def test_each_event_is_forwarded_as_it_comes(client, serve, chunked):
    heard = threading.Semaphore(0)

    def stream(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\n" + chunked * b"Transfer-Encoding: chunked\r\n"
                           + b"\r\n")
        for number in range(5):
            event = b"data: %d\n\n" % number
            connection.sendall(b"9\r\n%s\r\n" % event if chunked else event)
            heard.acquire(timeout=60)

    serve(stream, 80)
    connection = client()
    connection.sendall(GET)
    for number in range(5):
        assert read_until(connection, b"\n\n").endswith(b"data: %d\n\n" % number)
        heard.release()


def test_bodies_of_every_framing_arrive_whole(client, site):
    body = os.urandom(3_000_000)
    site.routes["/"] = lambda h: h.reply(h.body or b"twelve bytes")
    connection = client()
    assert ask(connection, method="PUT", body=body).body == body
    assert ask(connection, method="HEAD").headers["Content-Length"] == "12"
    connection.sendall(b"POST / HTTP/1.1\r\nHost: ok.example.com\r\nExpect: 100-continue\r\n"
                       b"Transfer-Encoding: chunked\r\n\r\n")
    assert b"100" in read_until(connection)
    connection.sendall(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))
    assert read_response(connection).body == body
    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
    assert read_all(connection).endswith(b"twelve bytes")


def test_a_response_that_is_cut_short_does_not_look_whole(client, serve):
    def cut(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")

    serve(cut, 80)
    connection = client()
    connection.sendall(GET)
    assert read_until(connection, b"hi\r\n").endswith(b"hi\r\n")
    with pytest.raises(ConnectionResetError):
        connection.recv(1)


def test_a_server_may_close_between_requests(client, serve):
    def once(connection):
        read_until(connection)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    serve(once, 80)
    connection = client()
    assert [ask(connection).status for _ in range(20)] == [200] * 20


def test_a_client_that_leaves_is_noticed_by_a_silent_server(client, serve):
    server = serve(read_all, 80)
    with client() as connection:
        connection.sendall(GET)
    assert server.result() == GET


@pytest.mark.parametrize("target, status", [
    ("ok.example.com:80", 200), ("OK.EXAMPLE.COM.:80", 200), ("[no.test]:443", 400),
    ("[ok.example.com]:80", 400), ("ok.example.com", 400), ("ok.example.com:80@no.test:80", 400),
    ("2130706433:80", 400), ("ok.example.com:9999", 403), (f"{OK}:80", 403),
    ("[::ffff:127.0.0.1]:80", 403), ("ok.example.com:443", 502)])
def test_connect(up, site, target, status):
    assert up().tunnel(target)[1] == status
    wait_for(lambda: site.server.accepted == (status == 200), "the server")


def test_the_proxy_port_decides_each_url(up, site):
    connection = up().proxy()
    assert ask(connection, "http://ok.example.com/a?b").status == 200
    refused = ask(connection, "http://no.test/", "no.test")
    assert refused.status == 403 and refused.headers["Egress-Reason"] == "no-rule"
    assert b"--read no.test" in refused.body and "--read no.test" in refused.headers["Egress-Fix"]
    assert ask(connection, "http://ok.example.com/", "no.test").status == 421
    assert ask(connection, "/").status == 400
    assert [request.path for request in site.requests] == ["/a?b"]
