"""Which servers the proxy trusts, for each shape of a bundle of roots."""
import ssl
import threading
from pathlib import Path

import pytest

from product import echoes
from web import Authority, Site, ask, read_response
from world import STRANGER, WAIT, echo, sh, wait_for

READ = "allow: [{host: ok.example.com, access: read}]"
SYSTEM = Path("/etc/ssl/certs/ca-certificates.crt")


@pytest.fixture
def chain(user, serve):
    """A root, and an intermediate that has signed ok.example.com, which sends both of those two."""
    root, middle = Authority(user.folder, "root"), Authority(user.folder, "middle")
    middle.certificate.write_text(sh("openssl", "x509", "-in", middle.certificate, "-CA",
                                     root.certificate, "-CAkey", root.key, "-days", "2", "-clrext",
                                     "-extfile", user.write("ca.cnf", "basicConstraints=CA:TRUE")))
    alone = middle.issue("ok.example.com")
    site = Site()

    def send(*extra):
        site.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        site.context.load_cert_chain(user.write("sent.pem", alone.read_text() + "".join(extra)))

    serve(site, 443)
    send(middle.certificate.read_text())
    return root.certificate, middle.certificate, send


def status_with(up, user, bundle):
    sandbox = up(READ, env={"SSL_CERT_FILE": str(user.write("bundle.pem", bundle))})
    return ask(sandbox.secure()).status


def test_a_root_is_found_wherever_it_is_and_however_it_is_written(up, user, chain):
    root, system = chain[0].read_text(), SYSTEM.read_text()
    broken = "-----BEGIN CERTIFICATE-----\nMAA=\n-----END CERTIFICATE-----\n" + root[:200] + "\n"
    for bundle in (system + root, "\ufeff" + root + system, root.replace("\n", "\r\n"),
                   f"# ours\n{broken}{root.strip()}"):
        assert status_with(up, user, bundle) == 200
    for bundle in system, "", broken, "#" + root:
        assert status_with(up, user, bundle) == 502


def test_an_intermediate_may_come_from_the_bundle(up, user, chain):
    root, middle, send = chain
    send()
    assert status_with(up, user, root.read_text()) == 502
    assert status_with(up, user, middle.read_text()) == 200
    assert status_with(up, user, root.read_text() + middle.read_text()) == 200


def test_a_stranger_with_the_roots_name_is_not_the_root(up, user, chain):
    root, middle, send = chain
    (user.folder / "other").mkdir()
    namesake = Authority(user.folder / "other", "root").certificate.read_text()
    send(middle.read_text(), root.read_text())
    assert status_with(up, user, namesake) == 502


@pytest.mark.parametrize("setting, status", [("-addtrust", 200), ("-addreject", 502)])
def test_what_a_root_is_trusted_for_is_honoured(up, user, chain, setting, status):
    marked = sh("openssl", "x509", "-in", chain[0], setting, "serverAuth")
    assert "TRUSTED" in marked and status_with(up, user, marked) == status


BOTH = "allow: [{host: ok.example.com, access: write}, {host: no.test, access: write}]"


@pytest.fixture
def sites(user, serve):
    """ok.example.com and no.test, each under a root of its own."""
    made = []
    for name, where in ("ok.example.com", {}), ("no.test", {"address": STRANGER}):
        root = Authority(user.folder, f"root-{len(made)}")
        site = Site(root.server(name))
        site.name, site.root = name, root.certificate.read_text()
        site.server = serve(site, 443, **where)
        made.append(site)
    return made


def rewrite(user, text):
    return user.write("bundle.pem", text)


def rename(user, text):
    return user.write("draft.pem", text).replace(user.folder / "bundle.pem")


def relink(user, text):
    (user.folder / "link").symlink_to(user.write(f"{hash(text)}.pem", text))
    return (user.folder / "link").replace(user.folder / "bundle.pem")


@pytest.mark.parametrize("command", ["reload", "bind"])
@pytest.mark.parametrize("put", [rewrite, rename, relink])
def test_a_change_takes_up_the_bundle_as_it_is(up, user, sites, command, put):
    def trusted():
        bundle = Path(sandbox.info["folder"], "ca-bundle.pem").read_text()
        store = Path(sandbox.info["folder"], "cacerts").read_bytes()
        return [(ask(sandbox.secure(site.name), host=site.name).status, site.root in bundle,
                 ssl.PEM_cert_to_DER_cert(site.root) in store) for site in sites]

    sandbox = up(BOTH, env={"SSL_CERT_FILE": put(user, sites[0].root).name})
    assert trusted() == [(200, True, True), (502, False, False)]
    put(user, sites[1].root)
    getattr(sandbox, command)(BOTH, cwd="/")
    assert trusted() == [(502, False, False), (200, True, True)]
    assert [len(site.requests) for site in sites] == [1, 1]


def test_only_what_a_removed_root_vouched_for_is_revoked(up, user, sites):
    def upgrade(handler):
        handler.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n"
                            b"Upgrade: websocket\r\n\r\n")
        echo(handler.connection)

    go, sockets, waiting = threading.Event(), [], []
    roots = sites[0].root + sites[1].root
    sandbox = up(BOTH, env={"SSL_CERT_FILE": str(rewrite(user, roots))})
    for site in sites:
        site.routes = {"/slow": lambda h: go.wait(WAIT) and h.reply(), "/socket": upgrade}
        sockets.append(sandbox.secure(site.name))
        assert ask(sockets[-1], "/socket", site.name, Connection="Upgrade",
                   Upgrade="websocket").status == 101
        waiting.append(sandbox.secure(site.name))
        waiting[-1].sendall(f"GET /slow HTTP/1.1\r\nHost: {site.name}\r\n\r\n".encode())
        wait_for(lambda: len(site.requests) == 2, "the request")
    for bundle in roots, SYSTEM.read_text() + roots:
        rewrite(user, bundle)
        sandbox.reload(BOTH)
        assert all(map(echoes, sockets)) and sandbox.refusals() == []
    rewrite(user, sites[0].root)
    sandbox.reload(BOTH)
    go.set()
    assert echoes(sockets[0]) and read_response(waiting[0]).status == 200
    for cut in lambda: read_response(waiting[1]), lambda: ask(sockets[1]):
        with pytest.raises(OSError):
            cut()
    assert sandbox.refusals() == ["revoked"] * 2
