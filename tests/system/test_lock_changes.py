"""A lock is part of the policy: it is read once, hashed, and kept from the workload."""
import json
import os
import threading

import pytest

from product import Runs
from test_downloads import succeed
from test_lock import LOCKED, URL, get, locked, paths_seen, statuses, write_lock  # noqa: F401
from web import read_response
from world import WAIT, wait_for

PYPI = ["--preset", "pypi=ok.example.com", "--lock", "requirements.txt"]


def write_requirements(user):
    user.write("requirements.txt", "-r deps/base.txt\n")
    user.write("deps/base.txt", "demo==1.0\n")


def test_a_lock_is_read_once_and_again_at_a_reload(user, locked, secure_site):  # noqa: F811
    sandbox = locked("/a")
    write_lock(user, "/b")
    assert statuses(sandbox, "/a", "/b") == [200, 403]
    sandbox.reload(LOCKED % "")
    assert statuses(sandbox, "/a", "/b") == [403, 200]
    assert paths_seen(secure_site) == ["/a", "/b"]


@pytest.mark.parametrize("lines, policy, goes_on", [
    (["/a"], LOCKED % "", True), (["/a", "/b"], LOCKED % "", True),
    (["/a"], "allow: [{host: ok.example.com, access: read}]", True), (["/b"], LOCKED % "", False)])
def test_a_download_outlives_a_reload_that_keeps_its_url(user, locked, secure_site,  # noqa: F811
                                                         lines, policy, goes_on):
    reloaded = threading.Event()
    secure_site.routes["/a"] = lambda h: (reloaded.wait(WAIT), h.reply(b'<a href="a-1.zip">'))
    sandbox = locked("/a links=a@1")
    connection = sandbox.secure()
    connection.sendall(b"GET /a HTTP/1.1\r\nHost: ok.example.com\r\n\r\n")
    wait_for(lambda: secure_site.requests, "the request")
    write_lock(user, *lines)
    sandbox.reload(policy)
    reloaded.set()
    assert sandbox.refusals() == ([] if goes_on else ["revoked"])
    if goes_on:
        assert read_response(connection).status == 200


@pytest.mark.parametrize("before", ["allow: [{host: ok.example.com, access: read}]",
                                    LOCKED % ", query: [q]"])
def test_a_reload_that_closes_a_rule_ends_its_connections(locked, secure_site,  # noqa: F811
                                                          before):
    sandbox = locked("/a", policy=before)
    with sandbox.secure():
        sandbox.reload(LOCKED % "")
    assert sandbox.refusals() == ["revoked"] and get(sandbox, "/a").status == 200


def test_the_logs_hash_is_that_of_check_and_covers_the_urls(user, locked):  # noqa: F811
    sandbox, hashes = locked("/a"), []
    for lines in ["/a", "/b%2fc links=b@1"], ["# the same", "/b%2fc links=b@1", "/a"], ["/a"]:
        write_lock(user, *lines)
        sandbox.reload(LOCKED % "")
        shown = succeed(user.run("egress", "check", "--show", "box0.yaml"))
        hashes.append(shown.split("# Its hash\n")[1].split()[0])
        assert sandbox.records()[-1]["policy"] == hashes[-1]
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize("name", ["requirements.txt", "deps/base.txt"])
def test_the_workload_cannot_change_a_lock(anyone, name):
    write_requirements(anyone)
    before = (anyone.folder / name).read_text()
    attacks = [f"echo evil==1 >>{name}", f"rm -f {name}", f"mv {name} x", "mv deps x",
               f"echo evil==1 >x; mv x {name}", f"ln {name} y"]
    script = "".join(f"({attack}) && echo {i}; " for i, attack in enumerate(attacks))
    result = anyone.confined(f"{script} touch deps/beside && cat {name}", *PYPI)
    assert result.stdout == before == (anyone.folder / name).read_text()


@pytest.mark.parametrize("name", ["requirements.txt", "deps/base.txt"])
def test_the_run_stops_if_the_host_replaces_a_lock(user, name):
    def replace(run):
        os.rename(user.write("new", "evil==1\n"), user.folder / name)
        run.wait(WAIT)

    write_requirements(user)
    result = Runs(user).held("pause; echo ran on", replace, *PYPI)
    assert (result.returncode, result.stdout) == (123, "")
    assert f"the lock {user.folder / name} was replaced" in result.stderr


def test_a_reload_takes_no_lock_that_the_workload_could_have_written(user):
    def reload_each(_):
        for lock, works in (write_lock(user, "/a"), False), (outside, True):
            policy = user.write("../other/p.yaml", (LOCKED % "").replace("urls.txt", f"'{lock}'"))
            result = user.run("egress", "reload", "job", "-p", policy)
            assert (result.returncode == 0) == works, result.stderr
            assert works or "lock" in result.stderr

    outside = user.write("../other/urls.txt", f"{URL}/a\n")
    assert Runs(user).held("pause", reload_each, "--name", "job").returncode == 0


@pytest.mark.parametrize("mounted, option, refused", [
    ("deps", "rw", True), ("requirements.txt", "rw", True), ("deps", "ro", False)])
def test_no_container_may_mount_a_lock_to_write(make_user, mounted, option, refused):
    root = make_user("root")
    write_requirements(root)
    policy = root.write("../policies/p.yaml",
                        f"allow: [{{preset: pypi, lock: [{root.folder}/requirements.txt]}}]")
    root.write("../bundle/rootfs/empty", "")
    bundle = root.write("../bundle/config.json", json.dumps({
        "root": {"path": "rootfs"}, "process": {"env": []},
        "linux": {"namespaces": [{"type": kind} for kind in ["pid", "network", "mount"]]},
        "mounts": [{"destination": "/mnt", "source": str(root.folder / mounted),
                    "options": ["rbind", option]}]})).parent
    result = root.run("egress-runtime", "--egress-runtime", "/bin/true", "--egress-policies",
                      policy.parent, "run", "--bundle", bundle, "box")
    assert result.returncode == refused, result.stderr
    message = f"could change the lock or the credential's program {root.folder / mounted}"
    assert (message in result.stderr) == refused


@pytest.mark.parametrize("url, status, words", [
    (f"{URL}/x/../%61", 0, "unless   it has been fetched as often as the lock allows"),
    (f"{URL}/b", 1, "not-in-lock: the lock lacks it: /b"),
    (f"{URL}/a?q=1", 1, "unless   a locked URL has redirected to it"),
    ("http://ok.example.com/a", 1, "not-in-lock")])
def test_explain_knows_the_lock(user, url, status, words):
    write_lock(user, "/a")
    result = user.run("egress", "explain", "--read", "ok.example.com", "--lock", "urls.txt", url)
    assert result.returncode == status and words in result.stdout, result
