"""A sandbox that fits the user's tools: `sandbox`, --hide, --tools, --publish and --rollback."""
import os
import shutil
import signal
import socket

import pytest

from product import Runs, processes
from test_downloads import GIT, succeed
from world import read_all, sh, wait_for


def test_several_policies_add_up_with_their_sandbox_keys(user):
    user.write("../home/data/file", "shown\n")
    user.write(".env", "SECRET\n")
    user.write("a.yaml", "allow: [a.test]\nsandbox: {ro: [~/data, ~/absent], env: [A, B=file]}")
    user.write("b.yaml", "allow: [b.test]\nsandbox: {hide: [.env], rw: []}")
    result = user.confined("cat ~/data/file .env; echo $A $B; getent hosts a.test b.test | wc -l; "
                           "echo x >>a.yaml || echo x >>b.yaml || touch ~/data/x || echo kept",
                           "-p", "a.yaml", "-p", "b.yaml", "--env", "B=flag", env={"A": "passed"})
    assert result.stdout == "shown\npassed flag\n2\nkept\n"
    user.write("c.yaml", "pinned: {ipv4: 100.80.0.0/16}")
    assert "only the first" in user.confined("true", "-p", "a.yaml", "-p", "c.yaml").stderr


def test_what_is_hidden_cannot_be_read_moved_or_changed(sandboxed):
    user = sandboxed.user
    paths = [user.write(name, "SECRET\n") for name in (".env", "a/keys/k", "../shown/token")]
    script = """grep -rs SECRET . ../shown | wc -l; mv a b; mv .env c; rm -rf a/keys; echo x >.env
        grep -rs SECRET . ../shown | wc -l"""
    result = sandboxed.run(script, "--ro", "../shown", "--hide", ".env", "--hide", "a/keys",
                           "--hide", "../shown/token")
    assert result.stdout.split() == ["0", "0"] and {p.read_text() for p in paths} == {"SECRET\n"}
    assert sandboxed.run(script, "--ro", "../shown").stdout.split()[0] == "3"


def test_a_hidden_folder_hides_the_way_to_another_protected_path(user):
    for name in "s/prod/key", "s/prod/other":
        user.write(name, "SECRET\n")
    assert succeed(user.confined("cat s/*/*", "--hide", "s/prod/key")) == "SECRET\n"
    assert user.confined("cat s/*/*", "--hide", "s/prod/key", "--hide", "s").stdout == ""


@pytest.mark.parametrize("left, message", [
    ("chmod 0 a", "Permission denied"), ("mkdir b; ln -s ../../home b/c", "through the link")])
def test_a_workload_cannot_turn_the_policys_paths_for_the_next_run(make_user, left, message):
    user = make_user("tester")
    succeed(user.run("mkdir", "-p", "a/keys"))
    user.write("p.yaml", "sandbox: {hide: [a/keys], ro: [b], rw: [b/c]}")
    succeed(user.confined(left, "-p", "p.yaml"))
    result = user.confined("true", "-p", "p.yaml")
    assert result.returncode == 125 and message in result.stderr


def test_tools_shows_nothing_that_lies_beside_a_folder_of_programs(user):
    for name in "home/.local/share/app/token", "home/.ssh/id", "home/.local/bin/a", "venv/bin/b":
        user.write(f"../{name}", "#!/bin/sh\necho ran", 0o755)
    (user.base / "venv/share").symlink_to(user.home / ".ssh")
    path = f"{user.home}/.local/share/../bin:{user.base}/venv/bin:{user.environment['PATH']}"
    result = user.confined("~/.local/bin/a; b; cat ~/.ssh/id ~/.local/share/app/token", "--tools",
                           env={"PATH": path})
    assert result.stdout == "ran\nran\n"


@pytest.mark.parametrize("path, message", [
    (".evn", "No such file"), (".", "current folder"), ("linked", "another hard link")])
def test_a_hide_that_would_not_hide_starts_nothing(user, path, message):
    os.link(user.write("linked", "SECRET"), user.folder / "alias")
    result = user.confined("echo ran", "--hide", path)
    assert (result.returncode, result.stdout) == (125, "") and message in result.stderr


def test_tools_under_home_work_without_the_tokens_beside_them(user):
    def program(name, text):
        return user.write(f"../home/{name}", f"#!/bin/sh\n{text}\n", 0o755)

    node = ".nvm/versions/node/v22"
    program(".pyenv/shims/python3", "exec ~/.pyenv/libexec/pyenv")
    program(".pyenv/libexec/pyenv", "exec ~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/python")
    program(".pyenv/versions/3.13/bin/python", "echo python")
    user.write("../home/.pyenv/version", "3.13")
    program(".cargo/bin/rustup", "exec ~/.rustup/toolchains/stable/bin/cargo")
    program(".rustup/toolchains/stable/bin/cargo", "echo cargo")
    program(".local/bin/plain", "echo plain")
    program(f"{node}/bin/node", "echo node")
    shutil.copy("/bin/sh", program(".local/share/pipx/venvs/a/bin/sh", ""))
    user.write("../home/.local/share/pipx/venvs/a/lib/text", "pipx\n")
    user.write("../home/.local/share/pipx/venvs/a/bin/a",
               f"""#!{user.home}/.local/share/pipx/venvs/a/bin/sh
        cat ~/.local/share/pipx/venvs/a/lib/text""", 0o755)
    for link, target in {".cargo/bin/cargo": "rustup",
                         ".local/bin/a": "../share/pipx/venvs/a/bin/a",
                         ".local/bin/key": "../../.ssh/id", f"{node}/bin/npm": program(
                             f"{node}/lib/node_modules/npm/bin/cli", "echo npm")}.items():
        (user.home / link).symlink_to(target)
    for name in [".cargo/credentials.toml", ".cargo/config.toml", f"{node}/etc/npmrc", ".npmrc",
                 ".pyenv/versions/3.13/pip.conf", ".local/share/keyrings/k", ".ssh/id", "planted"]:
        user.write(f"../home/{name}", "TOKEN", 0o755 if name == "planted" else 0o600)
    user.write("bin/.keep", "").with_name("x").symlink_to(user.home / "planted")
    sh("chown", "-hR", f"{user.uid}:{user.uid}", user.home)
    path = ":".join([*(f"{user.home}/{folder}" for folder in [
        ".pyenv/shims", ".cargo/bin", ".local/bin", f"{node}/bin"]), f"{user.folder}/bin",
        user.environment["PATH"]])
    result = user.confined("python3; cargo; plain; a; node; npm; grep -Rs TOKEN ~; "
                           "touch ~/.cargo/bin/x 2>/dev/null || mkdir ~/.cargo/registry", "--tools",
                           env={"PATH": path})
    assert succeed(result).split() == ["python", "cargo", "plain", "pipx", "node", "npm"]
    cargo = user.home / ".cargo"
    assert "credentials" not in succeed(user.confined("ls ~/.cargo", "--ro", cargo))
    assert succeed(user.confined("cat ~/.cargo/cred*", "--ro", cargo, "--ro",
                                 cargo / "credentials.toml")) == "TOKEN"


def test_git_has_its_identity_and_its_work_trees_repository(user):
    user.write("../home/.gitconfig", '[user]\nname = "A \\"B\\" C"\nemail = a@no.test\n'
                                     "[http]\nextraHeader = TOKEN\n")
    succeed(user.run("sh", "-c", "git init -q ../main && cd ../main && git commit -qm first "
                     "--allow-empty && git worktree add -q ../project && git init -q ../other"))
    result = user.confined("""git commit -qm second --allow-empty; git config -l | grep TOKEN
        for file in hooks/pre-commit config worktrees/project/commondir; do
            echo '#' 2>/dev/null >>../main/.git/$file && echo wrote $file; done; true""", "--tools")
    assert succeed(result) == ""
    assert succeed(user.run("git", "log", "-1", "--format=%an %s")) == 'A "B" C second\n'
    user.write(".git", f"gitdir: {user.base}/other/.git/worktrees/x\n")
    user.write("../other/.git/worktrees/x/gitdir", f"{user.base}/elsewhere/.git\n")
    assert user.confined("ls ../other/.git", "--tools").returncode != 0


@pytest.mark.parametrize("address", ["TCP4-LISTEN:8080,bind=127.0.0.1",
                                     "TCP6-LISTEN:8080,bind=[::1]"])
def test_publish_reaches_a_server_on_loopback(anyone, address):
    def fetch():
        try:
            with socket.create_connection(("127.0.0.1", 18080)) as client:
                return read_all(client)
        except ConnectionError:
            return b""

    result = Runs(anyone).held(f"socat {address},fork SYSTEM:'echo served' & pause",
                               lambda _: wait_for(lambda: fetch() == b"served\n", "the server"),
                               "--publish", "18080:8080")
    assert result.returncode == 0


def snapshot(folder):
    return sh("tar", "-C", folder, "--sort=name", "--format=gnu", "-c", ".",
              errors="surrogateescape")


CHANGES = """echo more >>changed; rm removed; mkdir -p added/deep; chmod 700 kept; rm -r again
    mkdir again; echo new >again/new; mv moved elsewhere; echo x >.git/new; cat changed; ls again"""


@pytest.fixture
def project(sandboxed):
    user = sandboxed.user
    for name in "changed", "removed", "kept", "again/old", "moved/file", "out/old":
        user.write(name, "old\n")
    succeed(user.run("sh", "-c", f"git init -q && {' '.join(GIT)} commit -qm a --allow-empty"))
    return snapshot(user.folder)


def test_rollback_lists_the_changes_and_keeps_none(sandboxed, project):
    result = sandboxed.run(CHANGES + "; exit 3", "--rollback")
    assert (result.returncode, result.stdout) == (3, "old\nmore\nnew\n"), result.stderr
    assert [" ".join(line.split()) for line in result.stderr.splitlines()[-9:]] == [
        "egress: rolled back:", "changed .git/", "added added/", "replaced again/",
        "changed changed", "added elsewhere/", "changed kept", "removed moved", "removed removed"]
    assert snapshot(sandboxed.user.folder) == project
    succeed(sandboxed.run("echo a >out/new; echo b >lost", "--rollback", "--rw", "out"))
    folder = sandboxed.user.folder
    assert (folder / "out/new").exists() and not (folder / "lost").exists()


def test_a_run_that_is_killed_changes_nothing_either(sandboxed, project):
    before = processes()
    sandboxed.held(CHANGES + "; pause", lambda run: os.killpg(run.pid, signal.SIGKILL),
                   "--rollback")
    wait_for(lambda: processes() <= before, "the run to end")
    assert snapshot(sandboxed.user.folder) == project
