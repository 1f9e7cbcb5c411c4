"""egress explain gives the decision that a real sandbox makes."""
import contextlib
import http.client
import re
from urllib.parse import urlsplit

import pytest

from world import OK

POLICY = f"""\
allow:
  - {{host: ok.example.com, access: read, query: [page], protocol: git-fetch}}
  - {{host: other.example.com, access: write, methods: [POST, GET], paths: [/v1/**]}}
  - "**.cdn.example.com"
  - {{host: "*.cdn.example.com", access: read, ports: [80]}}
  - {OK}:80
deny: [bad.cdn.example.com, 192.175.48.9]
"""
CASES = [
    ("GET http://ok.example.com/a", "allowed"),
    ("GET https://OK.example.com./a?page=2", "allowed"),
    ("GET https://ok.example.com/a?token=2", "query-not-allowed"),
    ("POST https://ok.example.com/a", "method-not-allowed"),
    ("GET https://ok.example.com/" + "a" * 1100, "path-too-long"),
    ("GET https://ok.example.com/r/info/refs?service=git-upload-pack", "allowed"),
    ("GET https://ok.example.com/r/info/refs?service=git-receive-pack", "query-not-allowed"),
    ("GET ws://ok.example.com/", "upgrade-not-allowed"),
    ("GET http://ok.example.com:8080/", "port-not-allowed"),
    ("POST https://other.example.com/v1/x?any=1", "allowed"),
    ("PUT https://other.example.com/v1/x", "method-not-allowed"),
    ("GET https://other.example.com/v2/x", "path-not-allowed"),
    ("GET https://other.example.com/v1/%2e%2e/v2/x", "path-not-allowed"),
    ("GET https://other.example.com/v1/..%2fv2/x", "path-not-allowed"),
    ("POST http://a.cdn.example.com/", "method-not-allowed"),
    ("POST http://b.a.cdn.example.com/", "allowed"),
    ("GET http://bad.cdn.example.com/", "deny-listed"),
    ("GET http://cdn.example.com/", "no-rule"),
    (f"GET http://{OK}/", "allowed"),
    (f"GET http://{OK}:81/", "port-not-allowed"),
    ("GET http://192.175.48.9/", "deny-listed"),
    ("GET http://10.0.0.1/", "private-address"),
]


def ask(box, method, url):
    """Makes the request in the sandbox, and gives the reason that its log has."""
    parts = urlsplit(url)
    secure = parts.scheme == "https"
    before = len(box.records())
    connection, status = box.tunnel(f"{parts.hostname}:{parts.port or (443 if secure else 80)}")
    with contextlib.ExitStack() as stack:
        stack.enter_context(connection)
        if status == 200:
            if secure:
                connection = stack.enter_context(
                    box.secure(parts.hostname.rstrip("."), connection=connection))
            upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n" * (parts.scheme == "ws")
            connection.sendall(f"{method} {url.split(parts.netloc, 1)[1]} HTTP/1.1\r\n"
                               f"Host: {parts.netloc}\r\n{upgrade}\r\n".encode())
            with http.client.HTTPResponse(connection) as response:
                response.begin()
                status = response.status
    if status != 403:
        assert status == 200, url
        return "allowed"
    refusals = [r for r in box.records()[before:] if r.get("decision") == "deny"]
    return refusals[-1]["reason"]


def test_it_agrees_with_a_sandbox(user, up, site, secure_site, dns):
    dns.records.update({f"{name}.example.com": [OK] for name in ["other", "a.cdn", "b.a.cdn"]})
    box = up(POLICY)
    for request, expected in CASES:
        method, url = request.split()
        result = user.run("egress", "explain", "-p", "box0.yaml", "--method", method, url)
        reason = re.search(r"^reason +([\w-]+)", result.stdout, re.M)[1]
        assert reason == ask(box, method, url) == expected, request
        assert result.returncode == (expected != "allowed")


@pytest.mark.parametrize("arguments, status, words", [
    ("b.a.cdn.example.com", 0, "**.cdn.example.com, access tunnel, ports 80, 443, from p.yaml:4:5"),
    ("http://a.cdn.example.com", 0, "*.cdn.example.com, access read, port 80, from p.yaml:5:5"),
    ("bad.cdn.example.com", 1, "deny     bad.cdn.example.com"),
    ("https://ok.example.com@no.test/", 1, "--read no.test"),
    ("https://no.test#@ok.example.com/", 1, "--read no.test"),
    ("https://no.test\\@ok.example.com/", 2, "backslash"),
    ("--allow xn--bcher-kva.test https://BÜCHER.test/", 0, "xn--bcher-kva.test:443"),
    ("--allow git.test:22 ssh://git@git.test/repo", 0, "access tcp"),
    ("--read git.test:22 ssh://git@git.test/repo", 1, "access: tcp"),
    ("--preset pypi https://pypi.org/simple/", 0, "a preset"),
    ("http://169.254.169.254/", 1, "metadata-address"),
    ("ok.example.com:53", 1, "the gateway answers"),
    ("localhost:6379", 0, "host_port 6379"),
    ("localhost:6380", 1, "{host_port: 6380}"),
    ("*.cdn.example.com", 2, "wildcard"),
    ("gopher://ok.example.com", 2, "tcp://"),
])
def test_it_names_the_rule_or_the_fix(user, arguments, status, words):
    user.write("p.yaml", POLICY.replace("deny:", "  - host_port: 6379\ndeny:"))
    result = user.run("egress", "explain", "-p", "p.yaml", *arguments.split())
    assert result.returncode == status and words in result.stdout + result.stderr, result
