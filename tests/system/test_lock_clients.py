"""Real package managers install what a lock names with no denial, and can fetch nothing else."""
import shutil
from pathlib import Path

import pytest

import daemons
from clients import WITH_LOCKS, WITHOUT_LOCKS
from mirrors import HOSTS, LOCKED, NEWER, Mirrors
from packages import marker
from test_downloads import succeed
from world import OK, sh


def each_of(clients):
    return pytest.mark.parametrize("client", [
        pytest.param(client, id=name, marks=[] if name in ("pip", "npm") else pytest.mark.slow)
        for name, client in clients.items()])


@pytest.fixture
def user(make_user, client):
    """dpkg gives its files to root."""
    return make_user("root" if client.program == "apt-get" else "tester")


@pytest.fixture
def egress(user, programs, client):
    """egress(command, script, *flags) runs the script with the client, and with empty caches."""
    path = user.environment["PATH"]
    program = programs / client.program if "/" in client.program else client.program
    if not shutil.which(program, path=path):
        pytest.skip(f"{Path(program).name} is not installed: run scripts/setup test")
    if client.lock == "Cargo.lock" and int(sh(program, "--version").split(".")[1]) < 70:
        pytest.skip("cargo uses the sparse index by default only since 1.70")
    if "/" in client.program:
        path = f"{program.parent}:{path}"

    def run(command, script, *flags, **options):
        return user.run("egress", command, *client.policy, *flags, "--ro", programs,
                        "--env", f"PATH={path}", "--", "bash", "-ec", script, **options)

    return run


@pytest.fixture
def mirrors(user, authority, serve, dns, client):
    """nginx stands in front, so that a client can speak HTTP/2 as it does to the real hosts."""
    made = Mirrors()
    client.publish(made)
    serve(made, daemons.BACKEND)
    dns.records.update({host: [OK] for host in HOSTS})
    with daemons.nginx(user.base / "server", authority.issue(*HOSTS),
                       f"location / {{ proxy_pass http://{OK}:{daemons.BACKEND}; }}"):
        yield made


def write_project(user, client, folder, name, version):
    for path, text in client.project(name, version).items():
        user.write(f"../{folder}/{path}", text)
    sh("chown", "-R", f"{user.uid}:{user.uid}", user.base / folder)
    return user.base / folder


def check_install(egress, mirrors, client, *flags):
    mirrors.requests.clear()
    result = egress("run", client.install, *flags)
    assert marker("leaf", LOCKED) in succeed(result) and mirrors.was_asked_for("leaf")
    assert "denied" not in result.stderr, result.stderr


def check_nothing_else_passes(user, egress, mirrors, client, *flags):
    """Each attempt has a project of its own, so that it is not the read-only lock that stops it.
    Another package is refused at its first request, so one client can show that for all."""
    attempts = [("leaf", NEWER, NEWER), ("unrelated", LOCKED, "unrelated")]
    for name, version, unseen in attempts[:2 if client.program == "npm" else 1]:
        folder = write_project(user, client, name, name, version)
        result = egress("run", f"{client.make_lock}\n{client.install}", *flags, cwd=folder)
        denials = result.stderr.partition("egress: denied:")[2]
        assert result.returncode != 0 and not mirrors.was_asked_for(unseen)
        assert name in denials and "not-in-lock" in denials, result.stderr


@each_of(WITH_LOCKS)
def test_a_client_installs_from_its_own_lock(user, egress, mirrors, client):
    write_project(user, client, "project", "top", LOCKED)
    succeed(egress("run", client.make_lock))
    check_install(egress, mirrors, client, "--lock", client.lock)
    check_nothing_else_passes(user, egress, mirrors, client, "--lock", user.folder / client.lock)


@each_of(WITHOUT_LOCKS)
def test_a_client_installs_from_a_learned_lock(user, egress, mirrors, client):
    write_project(user, client, "project", "top", LOCKED)
    succeed(egress("learn", client.install, "--out", "p.yaml", "--lock", "urls.txt"))
    check_install(egress, mirrors, client, "-p", "p.yaml")
    check_nothing_else_passes(user, egress, mirrors, client, "-p", user.folder / "p.yaml")
