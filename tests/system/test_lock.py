"""Which requests a lock lets through, and how often, judged by what the server receives."""
import json
import re

import pytest

from test_read import packet, reason
from web import ask
from world import OK

URL = "https://ok.example.com"
LOCKED = "allow: [{host: ok.example.com, access: read, lock: [urls.txt]%s}]"
TWO_HOSTS = ("allow: [{host: ok.example.com, access: read, lock: [urls.txt]},"
             " {host: other.example.com, %s}]")
CLOSED = "access: read, lock: [urls.txt]"
OTHER = "other.example.com"
FETCHES, FOLLOW_UPS = 8, 24


def write_lock(user, *lines):
    return user.write("urls.txt", "".join(
        f"{URL if line.startswith('/') else ''}{line}\n" for line in lines))


@pytest.fixture
def locked(user, up, dns):
    """locked(LINE...) gives a sandbox under that lock. A path stands for one of ok.example.com."""
    dns.records[OTHER] = [OK]

    def start(*lines, policy=LOCKED % "", **options):
        write_lock(user, *lines)
        return up(policy, **options)

    return start


def get(sandbox, path, host="ok.example.com", **options):
    with sandbox.secure(host) as connection:
        return ask(connection, path, host, **options)


def statuses(sandbox, *paths, host="ok.example.com"):
    with sandbox.secure(host) as connection:
        return [ask(connection, path, host).status for path in paths]


def paths_seen(site):
    return [request.path for request in site.requests]


def redirect(location, status=302, **fields):
    return lambda handler: handler.reply(b"", status, Location=location, **fields)


def empty(handler):
    handler.reply(b"")


def test_the_server_is_sent_the_locks_spelling(locked, secure_site):
    sandbox = locked("/@s%2fa/b+1.tgz?v=%31")
    assert statuses(sandbox, "/@s/a/b%2B1.tgz?v=1", "/x/../%40s%2Fa/./b+1.tgz?%76=1") == [200, 200]
    assert statuses(sandbox, "/@s/a/b+1.tgz", "/@s/a/b+1.tgz?v=1&", "/@s/a/B+1.tgz?v=1",
                    "/@s/a//b+1.tgz?v=1", "/@s/a/b+1.tgz;x?v=1") == [403] * 5
    assert paths_seen(secure_site) == ["/@s%2fa/b+1.tgz?v=%31"] * 2


def test_a_url_is_its_scheme_and_port_too(locked, site, secure_site):
    sandbox = locked("/secure", "http://ok.example.com/plain")
    for port, path in (80, "/secure"), (443, "/secure"), (443, "/plain"):
        assert reason(ask(sandbox.connect(port=port), path)) == (403, "not-in-lock")
    assert statuses(sandbox, "/plain", "/secure") == [403, 200]
    assert ask(sandbox.connect(), "/plain").status == 200
    assert (paths_seen(site), paths_seen(secure_site)) == (["/plain"], ["/secure"])


def test_no_name_under_a_wildcard_is_looked_up_unless_the_lock_has_it(locked, secure_site, dns):
    dns.records["token.example.com"] = [OK]
    sandbox = locked("/a", policy="allow: [{host: '*.example.com', %s}]" % CLOSED)
    assert reason(get(sandbox, "/a", "token.example.com")) == (403, "not-in-lock")
    assert sandbox.tunnel("token.example.com:443")[1] == 200
    assert dns.asked == [] and secure_site.server.accepted == 0
    assert get(sandbox, "/a").status == 200 and set(dns.asked) == {"ok.example.com"}


def test_a_refusal_names_the_package_everywhere(user, secure_site):
    write_lock(user, "/pad/-/pad-1.0.0.tgz")
    log = user.base / "log"
    names = ["pad/-/pad-1.0.0.tgz", "pad/-/pad-1.0.1.tgz", "@s%2fother?key=hunter2"]
    result = user.confined(f"curl -s {' '.join(f'{URL}/{name}' for name in names)}",
                           "--read", "ok.example.com", "--lock", "urls.txt", "--log", log)
    for text in result.stdout, result.stderr.partition("egress: denied:")[2]:
        assert re.findall(r"the lock lacks it: (\S+) \[not-in-lock\]", text) == [
            "/pad/-/pad-1.0.1.tgz", "/@s/other?..."]
    assert [(record["reason"], record["detail"])
            for record in map(json.loads, log.read_text().splitlines())
            if record.get("decision") == "deny"] == [
        ("not-in-lock", "/pad/-/pad-1.0.1.tgz"), ("not-in-lock", "/@s/other?...")]
    assert "hunter2" not in result.stdout + result.stderr + log.read_text()
    assert paths_seen(secure_site) == ["/pad/-/pad-1.0.0.tgz"]


def test_a_reload_refills_no_fetches_and_a_bind_does(user, locked, secure_site):
    secure_site.routes[None] = empty
    sandbox = locked("/a", "/b")
    assert statuses(sandbox, *["/a"] * (FETCHES - 1), "/%61", "/b") == [200] * (FETCHES + 1)
    assert reason(get(sandbox, "/a", method="HEAD")) == (403, "lock-used-up")
    for lines in ["/a", "/b"], ["/b"], ["/a"]:
        write_lock(user, *lines)
        sandbox.reload(LOCKED % "")
        assert get(sandbox, "/a").status == 403
    assert "times=N" in get(sandbox, "/a").headers["Egress-Fix"]
    write_lock(user, "/a times=2")
    sandbox.reload(LOCKED % "")
    assert statuses(sandbox, *["/a"] * (FETCHES + 1)) == [200] * FETCHES + [403]
    assert paths_seen(secure_site).count("/a") == 2 * FETCHES
    sandbox.bind(LOCKED % "")
    assert get(sandbox, "/a").status == 200


@pytest.mark.parametrize("location, asked, sent", [
    ("../c/./d?sig=%2f#part", "/c/d?sig=/", "/c/d?sig=%2f"),
    ("/.store/%7e%2f", "/.store/~%2F", "/.store/%7e%2f"),
    ("?page=2", "/a/b?page=2", "/a/b?page=2"),
    ("HTTPS://OK.example.com:443/a b", "/a%20b", "/a%20b")])
def test_a_redirect_passes_in_the_servers_spelling(locked, secure_site, location, asked, sent):
    secure_site.routes["/a/b"] = redirect(location)
    assert statuses(locked("/a/b"), asked, "/a/b", asked + "x", asked)[::2] == [403, 403]
    assert paths_seen(secure_site) == ["/a/b", sent]


def test_what_was_issued_goes_with_its_root_and_with_the_execution(user, locked, secure_site):
    secure_site.routes["/a"] = redirect("/issued")
    sandbox = locked("/a")
    assert statuses(sandbox, "/a", "/issued") == [302, 200]
    for line, status in ("/a", 200), ("/b", 403), ("/a", 200):
        write_lock(user, line)
        sandbox.reload(LOCKED % "")
        assert get(sandbox, "/issued").status == status
    sandbox.bind(LOCKED % "")
    assert get(sandbox, "/issued").status == 403


def test_pages_follow_one_another_up_to_the_limit(locked, secure_site):
    secure_site.routes["/list"] = lambda h: h.reply(
        b"", Link=f'</list>; rel="first", <?page={len(secure_site.requests)}>; rel="next"')
    pages = ["/list"] + [f"/list?page={number + 1}" for number in range(FOLLOW_UPS + 1)]
    sandbox = locked("/list")
    assert statuses(sandbox, *pages) == [200] * (1 + FOLLOW_UPS) + [403]
    assert paths_seen(secure_site) == pages[:-1] and sandbox.refusals() == ["lock-used-up"]


@pytest.mark.parametrize("issuer, status", [
    (CLOSED, 200), (CLOSED + ", query: {a: [b]}", 200), (CLOSED + ", query: [a]", 403),
    (CLOSED + ", headers: {x-a: [b*]}", 403), ("access: read", 403), ("access: write", 403)])
def test_only_a_closed_rule_issues_urls_for_another(locked, secure_site, issuer, status):
    secure_site.routes["/go"] = redirect(f"{URL}/echoed")
    sandbox = locked("/a", f"https://{OTHER}/go", policy=TWO_HOSTS % issuer)
    assert get(sandbox, "/go", OTHER).status == 302
    assert get(sandbox, "/echoed").status == status
    assert secure_site.saw("echoed") == (status == 200)


def test_no_other_host_issues_urls_for_one_that_gets_a_secret(locked, secure_site):
    secure_site.routes["/go"] = redirect(f"https://{OTHER}/private")
    sandbox = locked("/go", f"https://{OTHER}/go", env={"KEY": "k3y-k3y"},
                     policy=TWO_HOSTS % (CLOSED + ", credential: {env: KEY}"))
    for issuer, status in ("ok.example.com", 403), (OTHER, 200):
        get(sandbox, "/go", issuer)
        assert get(sandbox, "/private", OTHER).status == status


def test_paths_bind_what_is_issued_too(locked, secure_site):
    secure_site.routes["/in/a"] = redirect("/out/b", Link="</in/b>")
    sandbox = locked("/in/a", policy=LOCKED % ", paths: [/in/**]")
    assert statuses(sandbox, "/in/a", "/in/b", "/out/b", "/in/../out/b") == [302, 200, 403, 403]


INDEXES = {
    "html": """<a href="../../f/a_b-1.0-py3-none-any.whl?s=1&amp;t=&#50;#sha256=0">x</a>
               <A HREF = '/f/A.B-1.0.0.tar.gz'><a href=/f/a_b-1.0.1.tar.gz>/f/a_b-1.0.zip</a>""",
    "json": r"""{"files": [{"url": "\/f\/a_b-1.0-py3-none-any.whl?s=1\u0026t=2"},
                {"url":"https://ok.example.com/f/A.B-1.0.0.tar.gz","filename":"/f/a_b-1.0.zip"},
                {"url": "/f/a_b-1.0.1.tar.gz"}]}"""}


@pytest.mark.parametrize("page", INDEXES)
def test_an_index_issues_only_the_files_of_the_locked_version(locked, secure_site, page):
    def in_small_chunks(handler):
        chunks = re.findall(b"(?s).{1,5}", INDEXES[page].encode()) + [b""]
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + b"".join(
            b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks))

    secure_site.routes.update({"/simple/a-b": redirect("a-b/"), "/simple/a-b/": in_small_chunks,
                               None: empty})
    files = ["/f/a_b-1.0-py3-none-any.whl?s=1&t=2", "/f/a_b-1.0-py3-none-any.whl.metadata?s=1&t=2",
             "/f/A.B-1.0.0.tar.gz"]
    sandbox = locked("/simple/a-b links=a-b@1.0")
    assert statuses(sandbox, *files, "/simple/a-b") == [403, 403, 403, 302]
    assert get(sandbox, "/simple/a-b/", Accept_Encoding="gzip").body.decode() == INDEXES[page]
    assert secure_site.requests[-1].headers["Accept-Encoding"] == "identity"
    assert statuses(sandbox, *files, "/f/a_b-1.0.1.tar.gz", "/f/a_b-1.0.zip") == [
        200, 200, 200, 403, 403]
    assert paths_seen(secure_site)[2:] == files


def test_one_response_issues_a_bounded_number_of_urls(locked, secure_site):
    secure_site.routes["/i"] = lambda h: h.reply(
        "".join(f'<a href="/{number}/a-1.zip">' for number in range(1025)).encode())
    sandbox = locked("/i links=a@1")
    assert statuses(sandbox, "/i", "/1023/a-1.zip", "/1024/a-1.zip") == [200, 200, 403]


@pytest.mark.parametrize("pattern, download", [
    ("/dl", "/dl/Demo/1.0.0/download"),
    ("/{prefix}/{lowerprefix}/{crate}-{version}", "/De/mo/de/mo/Demo-1.0.0")])
def test_cargos_config_issues_each_locked_crate(locked, secure_site, pattern, download):
    secure_site.routes["/i/config.json"] = lambda h: h.reply(
        json.dumps({"dl": URL + pattern}).encode())
    sandbox = locked("/i/config.json", "/i/de/mo/demo links=Demo@1.0.0")
    assert statuses(sandbox, download, "/i/config.json", download,
                    download.replace("1.0.0", "1.0.1")) == [403, 200, 200, 403]


def test_listed_values_go_in_the_rules_order_and_spelling(locked, secure_site):
    sandbox = locked("/a", policy=LOCKED % (
        ", query: {ns: [a.b, c], n: ['1']}, headers: {x-one: ['1'], x-two: [two]}"))
    assert get(sandbox, "/a?n=%31;%6es=a%2Eb", x_TWO="two", X_one="1").status == 200
    assert get(sandbox, "/a?", x_one="TOKEN").status == 200
    assert statuses(sandbox, "/a?n=2", "/a?n=1&n=1", "/a?ns=c&x", "/b?n=1") == [403] * 4
    first, second = secure_site.requests
    assert (first.path, first.headers.items()[4:]) == (
        "/a?ns=a.b&n=1", [("x-one", "1"), ("x-two", "two")])
    assert (second.path, second.headers.items()[4:]) == ("/a", [])


@pytest.mark.parametrize("registry, service, arrives", [
    (CLOSED, CLOSED, True), (CLOSED, "access: read", False), ("access: read", CLOSED, True)])
def test_a_token_brings_no_text_of_the_workloads_to_a_closed_host(locked, secure_site, registry,
                                                                  service, arrives):
    token = "/token?scope=repository:a:pull&service=s"
    secure_site.routes["/v2/"] = lambda h: h.reply(b"", 401, WWW_Authenticate=(
        f'Bearer realm="https://{OTHER}/token",service="echoed"'))
    secure_site.routes["/token"] = lambda h: h.reply(b'{"token": "issued"}')
    sandbox = locked("/v2/", f"https://{OTHER}{token}", policy=(
        f"allow: [{{host: ok.example.com, protocol: oci-pull, {registry}}},"
        f" {{host: {OTHER}, {service}}}]"))
    assert (get(sandbox, "/v2/").status, get(sandbox, token, OTHER).status) == (401, 200)
    assert (secure_site.requests[1].path == token) == (service == CLOSED)
    get(sandbox, "/v2/", Authorization="Bearer issued")
    assert secure_site.saw("Bearer issued") == arrives


def test_git_fetches_are_counted_wherever_the_repository_has_moved(locked, secure_site):
    refs, commit = "/info/refs?service=git-upload-pack", "1" * 40
    secure_site.routes.update({
        "/old/info/refs": redirect("/new" + refs, 301, Link="</linked/git-upload-pack>"),
        "/new/info/refs": lambda h: h.reply(packet(f"{commit} HEAD") + b"0000"), None: empty})
    sandbox = locked(f"git+{URL}/old", policy=LOCKED % ", protocol: git-fetch")

    def fetch(name, *more):
        body = packet(f"want {commit}") + b"".join(more) + b"0000" + packet("done")
        return get(sandbox, f"/{name}/git-upload-pack", method="POST", body=body)

    assert reason(fetch("new")) == (403, "not-in-lock")
    assert statuses(sandbox, "/old" + refs, "/new" + refs) == [301, 200]
    assert reason(fetch("linked")) == (403, "not-in-lock")
    assert reason(fetch("old", packet(f"have {commit}") * 4096)) == (403, "not-a-fetch")
    assert [fetch(name).status for name in ["new", "old"] * 12] == [200] * 23 + [403]
    assert [request.method for request in secure_site.requests].count("POST") == 23
