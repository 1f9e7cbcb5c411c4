"""Whatever the proxy forwards, h11 reads as the one request that it reads in the original."""
import random
import socket

import h11

from world import read_all, wait_for

PIECES = [b"\r\n", b"\n", b"\r", b" ", b"\t", b":", b"\0", b"\x0b", b"\x85", b";", b",", b"0", b"-",
          b"+", b"0x", b"\r\n\r\n", b"\r\n ", b"Content-Length: 4\r\n", b"Host: no.test\r\n",
          b"Transfer-Encoding: chunked\r\n", b"Transfer-Encoding: identity\r\n",
          b"Connection: content-length\r\n", b"GET /smuggled HTTP/1.1\r\nHost: no.test\r\n\r\n"]


def generate(chance):
    body = chance.choice([b"", b"data", b"0\r\n\r\n", PIECES[-1], chance.randbytes(30)])
    lines = [b"Host: ok.example.com", b"X-Note:  a b ", b"Accept: */*"]
    if chance.random() < 0.5:
        lines.append(b"content-length: %d" % len(body))
    else:
        lines.append(b"Transfer-Encoding: Chunked")
        body = (body and b"%X;x=y\r\n%s\r\n" % (len(body), body)) + chance.choice(
            [b"0\r\n\r\n", b"00\r\nX-Late: 1\r\n\r\n"])
    chance.shuffle(lines)
    request = b"\r\n".join([b"POST /a?b HTTP/1.1", *lines, b"", body])
    for _ in range(chance.choice([0, 1, 1, 1, 2, 3])):
        at = chance.choice([chance.randrange(len(request)), request.find(b"\n") + 1])
        request = request[:at] + chance.choice([b"", *PIECES]) + request[at + chance.randrange(2):]
    return request


def first_request(data):
    """What h11 makes of it: the request if it is whole, and the bytes after it."""
    parser, body = h11.Connection(h11.SERVER), b""
    parser.receive_data(data)
    while (event := parser.next_event()) is not h11.NEED_DATA:
        if isinstance(event, h11.Request):
            head = event.method, event.target, dict(event.headers).get(b"host")
        elif isinstance(event, h11.Data):
            body += event.data
        else:
            return (*head, body), parser.trailing_data[0]
    return None, b""


def test_a_seeded_corpus(up, serve):
    def record(connection):
        data = b""
        while part := connection.recv(1 << 16):
            data += part
            if first_request(data)[0]:
                connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
                connection.shutdown(socket.SHUT_WR)
                return data + read_all(connection)

    server = serve(record, 80)
    sandbox, chance = up(), random.Random(9112)
    address, compared, refused = sandbox.resolve("ok.example.com"), 0, 0
    for _ in range(4000):
        request = generate(chance)
        with sandbox.dial(address, 80) as client:
            client.sendall(request)
            client.shutdown(socket.SHUT_WR)
            replies = read_all(client)
        passed = b"HTTP/1.1 200" in replies
        if passed:
            wait_for(lambda: any(isinstance(r, bytes) for r in server.results), "the server")
        forwarded = [result for result in server.results if isinstance(result, bytes)]
        server.results.clear()
        assert len(forwarded) == passed, request
        refused += not passed
        if passed:
            received, rest = first_request(forwarded[0])
            assert rest == b"" and received[2].lower().rstrip(b".") == b"ok.example.com", request
            try:
                original = first_request(request)[0]
            except h11.RemoteProtocolError:
                continue
            if replies.startswith(b"HTTP/1.1 200"):
                assert received == original, request
                compared += 1
    assert compared > 800 and refused > 800
