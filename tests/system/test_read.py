"""`access: read`, judged by what the server receives."""
import gzip
import json

import pytest

from fixes import SOLE, apply_fix
from web import Http2, ask
from world import OK

READ = "allow: [{host: ok.example.com, access: read%s}]"


def reason(response):
    return response.status, response.headers["Egress-Reason"]


@pytest.mark.parametrize("way", ["tls", "plain", "connect", "http2"])
def test_nothing_of_the_workloads_choosing_arrives_but_the_path(up, site, secure_site, way):
    sandbox = up(READ % "")
    fields = {"user-agent": "TOKEN", "cookie": "TOKEN", "authorization": "Bearer TOKEN",
              "x-TOKEN".lower(): "1", "accept": "TOKEN/x, */*;q=0.123, text/html;TOKEN=1",
              "accept-encoding": "TOKEN, gzip", "if-none-match": "TOKEN", "range": "bytes=007-",
              "if-modified-since": "Sun, 06 Nov 1994 08:49:37 GMT", "content-length": "0"}
    if way == "http2":
        response = Http2(sandbox.secure(protocols=["h2"])).ask("/a/./b%2b", fields=fields.items())
    else:
        connection = {"plain": sandbox.connect, "tls": sandbox.secure, "connect": lambda: (
            sandbox.secure(connection=sandbox.tunnel("ok.example.com:443")[0]))}[way]()
        response = ask(connection, "/a/./b%2b", "Ok.eXample.com.", **fields)
    assert response.body == b"hello\n"
    (request,) = (site if way == "plain" else secure_site).requests
    assert (request.path, request.headers.items()) == ("/a/./b%2b", [
        ("Host", "ok.example.com"), ("User-Agent", "egress"),
        ("Accept", "text/html;q=0.8, */*;q=0.1"), ("Accept-Encoding", "gzip"),
        ("Range", "bytes=7-")])


@pytest.mark.parametrize("request_, code", [
    (dict(method="POST"), "method-not-allowed"), (dict(method="get"), "method-not-allowed"),
    (dict(body=b"x"), "body-not-allowed"), (dict(Transfer_Encoding="chunked"), "body-not-allowed"),
    (dict(path="/?q=1"), "query-not-allowed"), (dict(path="/" + "a" * 1024), "path-too-long"),
    (dict(Connection="upgrade", Upgrade="websocket"), "upgrade-not-allowed")])
def test_a_refusal_gives_the_reason_and_a_rule_that_works(up, secure_site, request_, code):
    response = ask(up(SOLE % "access: read").secure(), **request_)
    assert reason(response) == (403, code) and code.encode() in response.body
    assert secure_site.requests == []
    if request_.get("method") == "get":
        assert "in capitals" in response.headers["Egress-Fix"]
        return
    fixed = up(apply_fix(response.headers["Egress-Fix"], SOLE % "access: read")[0]).secure()
    if "Transfer_Encoding" not in request_:
        assert ask(fixed, **request_).status == 200


def test_a_query_passes_as_a_server_issued_it(up, secure_site, dns):
    dns.records["other.example.com"] = [OK]
    signed = "/f?sig=a%2Fb%7e" + "c" * 1500
    secure_site.routes["/go"] = lambda h: h.reply(
        b"", 302, Location=f"https://other.example.com{signed}", Link='<?page=2>; rel="next"')
    policy = "allow: [{host: '*.example.com', access: read}]"
    sandbox, stranger = up(policy), up(policy)

    def fetch(box, host, path):
        return ask(box.secure(host), path, host).status

    assert fetch(sandbox, "other.example.com", signed) == 403
    assert fetch(sandbox, "ok.example.com", "/go") == 302
    assert fetch(sandbox, "other.example.com", signed.replace("%7e", "~")) == 200
    assert secure_site.requests[-1].path == signed
    assert fetch(sandbox, "ok.example.com", "/go?page=2") == 302
    assert fetch(sandbox, "other.example.com", signed + "&x") == 403
    assert fetch(sandbox, "ok.example.com", signed) == 403
    assert fetch(stranger, "other.example.com", signed) == 403
    assert "sig" not in sandbox.log.read_text().replace('"detail":"sig"', "")


def test_no_other_host_can_issue_a_query_for_one_that_gets_a_secret(up, secure_site, dns):
    dns.records["other.example.com"] = [OK]
    secure_site.routes["/go"] = lambda h: h.reply(b"", 302, Location="//ok.example.com/?a=1")
    sandbox = up(READ % ", credential: {env: KEY}", "--read", "other.example.com",
                 env={"KEY": "k3y"})
    for issuer, status in ("other.example.com", 403), ("ok.example.com", 200):
        ask(sandbox.secure(issuer), "/go", issuer)
        assert ask(sandbox.secure(), "/?a=1").status == status


def test_query_names_its_keys(up, secure_site):
    connection = up(READ % ", query: [page]").secure()
    assert [ask(connection, path).status for path in
            ["/?page=2", "/?page=2&q=1", "/?page=2;q=1", "/?Page=2"]] == [200, 403, 403, 403]


def test_a_validator_passes_once_the_server_has_issued_it(up, secure_site):
    secure_site.routes["/"] = lambda h: h.reply(ETag='"v1"')
    connection = up(READ % "").secure()
    for _ in range(2):
        ask(connection, If_None_Match='"v1"', If_Range='"v1"', Range="bytes=2-")
    cold, warm = (request.headers for request in secure_site.requests)
    assert (cold["If-None-Match"], cold["If-Range"], cold["Range"]) == (None, None, None)
    assert (warm["If-None-Match"], warm["If-Range"], warm["Range"]) == ('"v1"', '"v1"', "bytes=2-")


def test_paths_are_matched_and_sent_in_their_normal_form(up, secure_site):
    connection = up(READ % ", paths: [/team-a/**]").secure()
    for path in "/team-a/%2e%2e/team-b/x", "/team-a/..%2fteam-b/x", "/team-b/x":
        assert reason(ask(connection, path)) == (403, "path-not-allowed")
    assert ask(connection, "/team-b/../team-a/%78").status == 200
    assert [request.path for request in secure_site.requests] == ["/team-a/x"]


def packet(text):
    return b"%04x%s\n" % (len(text) + 5, text.encode())


@pytest.mark.parametrize("compressed", [False, True])
def test_a_locked_fetch_keeps_only_what_the_server_advertised(user, up, secure_site, compressed):
    one, two, own = "1" * 40, "2" * 40, "c0ffee" + "0" * 34
    secure_site.routes["/r/info/refs"] = lambda h: h.reply(
        packet("# service=git-upload-pack") + b"0000" + packet(f"{one} HEAD\0ofs-delta")
        + packet(f"{two} refs/heads/b") + b"0000")
    user.write("urls.txt", "git+https://ok.example.com/r")
    connection = up(READ % ", protocol: git-fetch, lock: [urls.txt]").secure()

    def post(*lines, path="/r/git-upload-pack", method="POST"):
        body = b"".join(packet(line) if line else b"0000" for line in lines)
        return ask(connection, path, method=method,
                   body=gzip.compress(body) if compressed else body,
                   Content_Encoding="gzip" if compressed else "identity").status

    assert post(f"want {one}", "", "done") == 403
    assert ask(connection, "/r/info/refs?service=git-upload-pack").status == 200
    assert post(f"want {two} agent=c0ffee ofs-delta", f"want {one}", f"want {one}", "deepen 01", "",
                f"have {own}", f"have {two}", "done") == 200
    assert secure_site.requests[-1].body == (
        packet(f"want {one} ofs-delta") + packet(f"want {two}") + packet("deepen 1") + b"0000"
        + packet(f"have {two}") + packet("done"))
    assert post(f"want {own}", "", "done") == post(f"want {one}", "c0ffee", "") == 403
    assert ask(connection, "/r/info/refs?service=git-receive-pack").status == 403
    assert post("", path="/r/git-receive-pack") == 403
    assert post(f"want {one}", "", "done", method="PUT") == 403
    assert len(secure_site.requests) == 2 and not secure_site.saw("c0ffee")


def test_only_a_token_from_the_registrys_own_service_passes(up, secure_site):
    secure_site.routes["/v2/"] = lambda h: h.reply(b"", 401, WWW_Authenticate=(
        'Bearer realm="https://ok.example.com/token",service="a registry"'))
    secure_site.routes["/token"] = lambda h: h.reply(json.dumps({"token": "issued"}).encode())
    secure_site.routes["/blob"] = lambda h: h.reply(json.dumps({"token": "planted"}).encode())
    connection = up(READ % ", protocol: oci-pull").secure()
    token = "/token?account=TOKEN&service=TOKEN&scope=repository:a/b:pull"
    assert [ask(connection, path).status for path in
            [token, "/v2/", token, token + ",push", "/blob"]] == [403, 401, 200, 403, 200]
    assert secure_site.requests[1].path == (
        "/token?service=a%20registry&scope=repository%3Aa%2Fb%3Apull")
    for given, sent in ("Bearer issued", "Bearer issued"), ("Bearer planted", None):
        ask(connection, Authorization=given)
        assert secure_site.requests[-1].headers["Authorization"] == sent


def test_a_posted_login_gets_a_404_so_that_containerd_asks_again(up, secure_site):
    secure_site.routes["/v2/"] = lambda h: h.reply(b"", 401, WWW_Authenticate=(
        'Bearer realm="https://ok.example.com/token"'))
    sandbox = up(READ % ", protocol: oci-pull")
    ask(sandbox.secure(), "/v2/")
    for path, status in ("/token", 404), ("/other", 403):
        response = ask(sandbox.secure(), path, method="POST", body=b"password=TOKEN")
        assert reason(response) == (status, "method-not-allowed")
    assert ask(sandbox.secure(), "/token?scope=repository:a:pull").status == 200
    assert not secure_site.saw("TOKEN")
