"""Several rules for one host, and `deny` with paths and methods."""
import pytest

from web import Http2, ask, read_response
from world import read_until, wait_for

POLICY = """allow:
  - {host: ok.example.com, access: read}
  - {host: ok.example.com, access: write, paths: [/a/**], credential: {env: A}, max_sent: 5kB}
  - {host: ok.example.com, access: write, paths: [/a/b/**], credential: {env: B}}
  - {host: ok.example.com, access: write, paths: [/a/b/**], methods: [PUT]}
deny:
  - {host: ok.example.com, paths: [/a/admin/**, /a/*/merge]}
  - {host: "*.example.com", methods: [DELETE]}
"""
ENV = {"A": "secret-of-a", "B": "secret-of-b"}
PASSED = [("GET", "/x", None), ("POST", "/a/x", ENV["A"]), ("GET", "/a/b/x", ENV["B"]),
          ("PUT", "/a/b/x", None), ("GET", "/ab", None), ("GET", "/a/b/../x", ENV["A"]),
          ("GET", "/a/../x", None)]
REFUSED = [("POST", "/x", "method-not-allowed"), ("DELETE", "/a/x", "deny-listed"),
           ("delete", "/a/x", "deny-listed"), ("POST", "/a/B/x", "ambiguous-request"),
           ("POST", "/a//b/x", "ambiguous-request"), ("put", "/a/b/x", "ambiguous-request"),
           *(("GET", path, "deny-listed") for path in [
               "/a/admin", "/a/admin/x", "/a/ADMIN/x", "/a//admin/x", "/a/%61dmin/x",
               "/a/x/../admin/", "/a/admin;x/y", "/a/x%2f..%2fadmin/y", "/a%2fadmin/x",
               "/a/x%2fy/merge/", "/a/x/merge.json"])]


@pytest.mark.parametrize("protocol", ["http/1.1", "h2"])
def test_each_request_of_a_connection_gets_its_own_rules_secret(up, secure_site, protocol):
    connection = up(POLICY, env=ENV).secure(protocols=[protocol])
    client = Http2(connection).ask if protocol == "h2" else lambda *a, **k: ask(connection, *a, **k)
    for method, path, secret in PASSED:
        assert client(path, method=method).status == 200
        assert secure_site.requests[-1].headers["Authorization"] == secret, (method, path)


def test_explain_and_the_proxy_agree_on_what_is_refused(user, up, secure_site):
    sandbox = up(POLICY, env=ENV)

    def explain(method, path):
        return user.run("egress", "explain", "-p", "box0.yaml", "--method", method,
                        f"https://ok.example.com{path}")

    for method, path, reason in REFUSED:
        assert ask(sandbox.secure(), path, method=method).headers["Egress-Reason"] == reason, path
        assert method.islower() or reason in explain(method, path).stdout
    assert secure_site.requests == []
    assert [explain(method, path).stdout.split("box0.yaml:")[1][0] for method, path, _ in PASSED] \
        == list("2345232")


def test_no_override_moves_a_request_to_another_rule(up, secure_site):
    connection = up(POLICY, env=ENV).secure()
    assert ask(connection, "/a/x?_method=DELETE", method="POST").status == 403
    assert ask(connection, "/a/x?_method=PATCH", method="POST", X_HTTP_Method_Override="DELETE",
               X_Original_URL="/a/admin/x").status == 200
    assert not secure_site.saw("DELETE") and not secure_site.saw("admin")


def test_each_rule_has_its_own_budget_and_keeps_it_over_a_reload(up, secure_site):
    sandbox = up(POLICY, env=ENV)

    def upload(path):
        return ask(sandbox.secure(), path, method="POST", body=bytes(3000)).status

    assert [upload(path) for path in ["/a/b/x", "/a/b/x", "/a/x", "/a/x"]] == [200, 200, 200, 403]
    sandbox.reload(POLICY.replace("env: B}", "env: B}, max_sent: 5kB"), env=ENV)
    assert [upload("/a/x"), upload("/a/b/x")] == [403, 200]


@pytest.mark.parametrize("path, goes_on", [("/a/other", True), ("/a/slow", False)])
def test_a_reload_ends_only_the_request_that_it_denies(up, serve, path, goes_on):
    received = []

    def collect(connection):
        received.append(read_until(connection))
        received.append(read_until(connection, b"end"))
        connection.sendall(b"HTTP/1.1 204 OK\r\n\r\n")

    server = serve(collect, 80)
    sandbox = up(POLICY, env=ENV)
    client = sandbox.connect()
    client.sendall(b"POST /a/slow HTTP/1.1\r\nHost: ok.example.com\r\nContent-Length: 3\r\n\r\n")
    wait_for(lambda: received, "the request's head")
    sandbox.reload(POLICY + f"  - {{host: ok.example.com, paths: [{path}]}}", env=ENV)
    if goes_on:
        client.sendall(b"end")
        assert read_response(client).status == 204
    server.result()
    assert (b"end" in received, sandbox.refusals()) == (goes_on, [] if goes_on else ["revoked"])


@pytest.mark.parametrize("policy, message", [
    ("allow: [{host: a.test, access: read}, {host: a.test, access: write}]", "tell them apart"),
    ("allow: [a.test, {host: a.test, access: write, paths: [/a]}]", "already has a rule"),
    ("allow: [{host: a.test, access: read, paths: [/a/*]}, "
     "{host: a.test, access: write, paths: [/*/b]}]", "neither is the narrower"),
    ("allow: [{host: a.test, access: read}, {host: a.test, access: write, paths: [/a], "
     "resolves_to: [10.0.0.0/24]}]", "the same resolves_to"),
    ("{allow: ['*.a.test'], deny: [{host: b.a.test, paths: [/admin]}]}", "unread")])
def test_rules_that_cannot_be_told_apart_or_enforced_are_refused(user, policy, message):
    result = user.run("egress", "check", user.write("p.yaml", policy))
    assert result.returncode == 1 and message in result.stderr
