"""Which servers the proxy trusts, for each shape of a bundle of roots."""
import ssl
from pathlib import Path

import pytest

from web import Authority, Site, ask
from world import sh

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


def test_an_intermediate_may_come_from_the_bundle_but_is_no_root(up, user, chain):
    root, middle, send = chain
    send()
    assert status_with(up, user, root.read_text()) == 502
    assert status_with(up, user, middle.read_text()) == 502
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
