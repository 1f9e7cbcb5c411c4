"""Real clients under `egress run`, with no proxy settings."""
import os
import subprocess

import pytest

from daemons import daemon
from world import OK, STRANGER, inside, sh

CLIENTS = {
    "curl": "curl -fsS --cacert ca.pem https://$HOST/",
    "python": "SSL_CERT_FILE=ca.pem /usr/bin/python3 -c \"import urllib.request as r; "
              "print(r.urlopen('https://$HOST/').read().decode())\"",
    "node": "NODE_EXTRA_CA_CERTS=ca.pem node -e \"fetch('https://$HOST/')"
            ".then(r => r.text()).then(console.log)\"",
    "git": "GIT_SSL_CAINFO=ca.pem git ls-remote https://$HOST/repository",
}


@pytest.mark.parametrize("name", CLIENTS)
def test_a_client_reaches_the_allowed_host_and_no_other(anyone, secure_site, authority, capture,
                                                        name):
    secure_site.routes["/repository/info/refs"] = lambda h: h.reply(b"1" * 40 + b"\trefs/hello\n")
    anyone.write("ca.pem", authority.certificate.read_text())

    def fetch(host):
        return anyone.confined(CLIENTS[name], "--allow", "ok.example.com", "--env", f"HOST={host}")

    allowed = fetch("ok.example.com")
    assert allowed.returncode == 0 and "hello" in allowed.stdout, allowed.stderr
    for host in "no.test", STRANGER:
        refused = fetch(host)
        assert refused.returncode not in (0, 125) and f"--allow {host}" in refused.stderr
    assert not capture.reached(STRANGER)


def test_a_client_that_wants_a_proxy_gets_one(user, secure_site, authority):
    user.write("ca.pem", authority.certificate.read_text())
    result = user.confined("https_proxy=$EGRESS_PROXY HOST=ok.example.com; export https_proxy; "
                           + CLIENTS["curl"], "--allow", "ok.example.com")
    assert result.stdout == "hello\n"


def test_a_redirect_to_another_host_names_the_rule_to_add(user, site, serve, capture):
    serve(site, 80, STRANGER)
    site.routes["/go"] = lambda h: h.reply(b"", 302, Location="http://no.test/")
    script = "curl -fsSL http://ok.example.com/go"
    refused = user.confined(script, "--allow", "ok.example.com")
    assert refused.returncode == 6 and "--read no.test" in refused.stderr
    assert not capture.reached(STRANGER)
    assert user.confined(script, "--allow", "ok.example.com", "--allow", "no.test").returncode == 0


def test_git_over_ssh(user, scratch, capture):
    home = scratch / user.name
    (home / ".ssh").mkdir(parents=True)
    user.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    (home / ".ssh/authorized_keys").write_text((user.folder / "key.pub").read_text())
    sh("chown", "-R", str(user.uid), home)
    user.run("sh", "-c", "git init -q $0/origin && git -C $0/origin -c user.name=t "
             "-c user.email=t@no.test commit -q --allow-empty -m first", home)
    user.run("dropbearkey", "-t", "ed25519", "-f", "host-key")
    with daemon(["/usr/sbin/dropbear", "-FEs", "-r", user.folder / "host-key", "-p", f"{OK}:22",
                 "-P", "/run/dropbear.pid"], 22):
        script = ("GIT_SSH_COMMAND='ssh -i key -o StrictHostKeyChecking=no' "
                  "git clone -q {}:origin clone && git -C clone log --format=%s")
        flags = "--allow", "ok.example.com:22"
        refused = user.confined(script.format("no.test"), *flags)
        assert refused.returncode == 128 and not capture.reached(STRANGER)
        assert user.confined(script.format("ok.example.com"), *flags).stdout == "first\n"


def test_ssh_accepts_the_systems_included_settings(make_user, user):
    settings = make_user("root").write("../ssh/site.conf", "Port 2222\n").parent
    sh("mount", "--bind", settings, "/etc/ssh/ssh_config.d")
    try:
        assert "port 2222" in user.confined("ssh -G ok.example.com").stdout
    finally:
        sh("umount", "/etc/ssh/ssh_config.d")


def test_musl_with_search_domains_resolves(up, user, dns):
    source = user.write("lookup.c", """
        #include <netdb.h>
        int main(int argc, char **argv)
        {
            struct addrinfo *found;
            return getaddrinfo(argv[argc - 1], 0, 0, &found) == EAI_NONAME ? 2 : !found;
        }""")
    sh("musl-gcc", "-static", source, "-o", user.folder / "lookup")
    sandbox = up()
    # With a time-out this long, only answers can end the lookups before the test gives up.
    settings = user.write("resolv.conf", f"nameserver {sandbox.info['dns']}\nsearch a.svc.local "
                                         "svc.local\noptions ndots:5 timeout:60 attempts:1\n")

    def look_up(name):
        with inside(sandbox.network):
            return subprocess.run(
                ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && exec "$2" "$3"',
                 settings, os.path.realpath("/etc/resolv.conf"), user.folder / "lookup", name],
                timeout=20).returncode

    assert (look_up("ok.example.com"), look_up("no.test")) == (0, 2)
    assert dns.asked == []
