"""What `egress run` hides stays hidden while the host changes it, and root sees what users see."""
import os
import shlex
import shutil
import stat
from pathlib import Path

import pytest

from product import Runs
from test_run_sockets import as_on_older_kernels
from world import WAIT, sh

POLICY = "allow: [{host: ok.example.com, access: write, credential: {file: %s}}]"


def replace(path, text, mode=0o644):
    """As editors, `sed -i` and agents that rotate secrets do it."""
    draft = path.with_name(path.name + ".new")
    draft.write_text(text)
    draft.chmod(mode)
    os.chown(draft, path.lstat().st_uid, path.lstat().st_gid)
    draft.rename(path)


@pytest.fixture
def system(scratch):
    """Copies of /etc and /opt, in their place for this mount namespace alone."""
    copy = scratch / "etc"
    sh("cp", "-a", "/etc", copy)
    sh("mount", "--bind", copy, "/etc")
    sh("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/opt")
    yield Path("/")
    sh("umount", "--lazy", "/etc", "/opt")
    shutil.rmtree(copy)


def by_rename(folder):
    replace(folder / "token", "second-secret")


def by_new_folder(folder):
    folder.rename(folder.with_name("old"))
    folder.mkdir()
    (folder / "token").write_text("second-secret")


def by_removal(folder):
    (folder / "token").unlink()
    (folder / "token").write_text("second-secret")


@pytest.mark.parametrize("rotate", [by_rename, by_new_folder, by_removal])
def test_a_secret_that_is_rotated_is_never_read(sandboxed, rotate):
    user = sandboxed.user
    user.write("../shown/beside", "public\n")
    secret = user.write("../shown/keys/token", "first-secret")
    result = sandboxed.held("cat ../shown/*/*; pause; cat ../shown/beside ../shown/*/*; true",
                            lambda _: rotate(secret.parent), "--ro", "../shown",
                            "-p", user.write("policy.yaml", POLICY % secret))
    assert (result.returncode, result.stdout) == (0, "public\n"), result.stderr


def test_a_secret_behind_links_is_never_read(sandboxed):
    """Kubernetes swaps a link to a folder, and other tools put a file in a link's place."""
    user = sandboxed.user
    shown = user.write("../shown/..1/token", "first-secret").parent.parent
    shown.chmod(0o755)
    (shown / "..data").symlink_to("..1")
    (shown / "token").symlink_to("..data/token")

    def rotate(_):
        user.write("../shown/..2/token", "second-secret")
        (shown / "..next").symlink_to("..2")
        (shown / "..next").rename(shown / "..data")
        replace(shown / "token", "third-secret")

    result = sandboxed.held("pause; cat ../shown/token ../shown/..?*/token; echo ran", rotate,
                            "--ro", shown, "-p", user.write("p.yaml", POLICY % (shown / "token")))
    assert result.stdout == "ran\n"


def test_a_secret_that_takes_turns_between_two_folders_is_never_read(sandboxed):
    user = sandboxed.user
    user.write("../shown/other", "")
    user.write("../shown/a/token", "first-secret")
    shown = user.write("../shown/b/beside", "public").parent.parent
    (shown / "current").symlink_to("a")
    result = sandboxed.held(
        "pause; cat ../shown/*/*", lambda _: user.write("../shown/b/token", "second-secret"),
        "--ro", shown, "-p", user.write("p.yaml", POLICY % (shown / "current/token")))
    assert result.stdout == "public"


def test_a_stream_gives_no_more_than_its_own_access(sandboxed):
    user = sandboxed.user
    given, kept = user.write("../home/in", "one\ntwo\nthree\n"), user.write("../home/out", "old\n")
    with open(given, "rb", buffering=0) as source, open(kept, "a") as sink:
        source.read(4)
        sandboxed.run("""read line; echo $line; echo x >/proc/self/fd/0 || echo kept
            test -f /proc/self/fd/1 && head -n 1 /proc/self/fd/1 >seen; exec 3>/dev/stdout
            echo last >&3""", stdin=source, stdout=sink)
        assert source.read() == b"three\n"
    assert (given.read_text(), kept.read_text()) == ("one\ntwo\nthree\n", "old\ntwo\nkept\nlast\n")
    assert not (user.folder / "seen").exists()


def test_a_pipe_on_standard_input_leads_no_command_back_to_the_shell(sandboxed):
    """The shell reads its next line from the pipe that the command was given."""
    line = shlex.join(["egress", "run", *sandboxed.flags, "--", "sh", "-c",
                       "read line; echo $line; echo 'echo planted' >/proc/self/fd/0 & sleep 0.1"])
    with sandboxed.user.start("bash") as shell:
        print(f"{line}\ntaken\necho next", file=shell.stdin, flush=True)
        assert [shell.stdout.readline(), shell.stdout.readline()] == ["taken\n", "next\n"]
        assert shell.communicate(timeout=WAIT)[0] == ""


def test_large_streams_pass_whole(user):
    data = os.urandom(5_000_000)
    assert user.run("egress", "run", "--", "cat", input=data, text=False).stdout == data


@pytest.mark.parametrize("landlock", [True, False])
def test_the_workload_has_no_mount_namespace_of_its_own(sandboxed, landlock):
    """In one that lacks the mounts, the kernel would let it replace what they protect."""
    if not landlock:
        sandboxed.wrapper = as_on_older_kernels(sandboxed.user)
    result = sandboxed.run("busybox unshare -U echo user; busybox unshare -Um echo mount")
    assert result.stdout == "user\n"


def test_the_programs_and_images_of_the_next_run_are_protected(user, prefix):
    for name in "egress", "egress-proxy":
        user.write(f"bin/{name}", (prefix / "bin" / name).read_bytes(), 0o755)
    result = user.run("bin/egress", "run", "--", "sh", "-c",
                      "rm bin/*; ls bin; touch cache/egress-canary/planted",
                      env={"XDG_CACHE_HOME": str(user.folder / "cache")})
    assert result.stdout == "egress\negress-proxy\n"
    assert os.listdir(user.folder / "cache/egress-canary") == []


@pytest.mark.parametrize("flags", [[], ["--ro", "keys"]])
def test_a_secret_in_a_writable_folder_is_refused(sandboxed, flags):
    user = sandboxed.user
    inside, outside = user.write("keys/token", "a-secret"), user.write("../home/token", "a-secret")
    result = sandboxed.run("echo ran", "-p", user.write("p.yaml", POLICY % inside), *flags)
    assert (result.returncode, result.stdout) == (125, "") and "Move it out" in result.stderr
    assert sandboxed.run("echo ran", "-p", user.write("p.yaml", POLICY % outside)).stdout == "ran\n"


def test_a_secret_in_etc_and_the_resolver_outlast_a_replacement(anyone, system, site):
    secret = system / "etc/acme/token"
    secret.parent.mkdir()
    secret.write_text("first-secret")

    def change(_):
        replace(secret, "second-secret")
        replace(system / "etc/shadow", "second-secret", 0o600)
        for name in "resolv.conf", "hosts":
            replace(system / "etc" / name, (system / "etc" / name).read_text())

    result = Runs(anyone).held(
        "pause; cat /etc/acme/* /etc/shadow; curl -s ok.example.com; cat /etc/resolv.conf", change,
        "-p", anyone.write("p.yaml", POLICY % secret))
    assert result.stdout == "hello\nnameserver 198.18.0.1\n"


@pytest.mark.parametrize("name, flags", [
    ("policy.yaml", ["-p", "policy.yaml"]), ("ci/log", ["--log", "ci/log"]),
    ("Makefile", ["--ro", "Makefile"])])
def test_a_protected_file_that_is_replaced_stops_the_run(sandboxed, name, flags):
    path = sandboxed.user.write(name, "\n")

    def change(run):
        replace(path, "\n\n")
        run.wait(WAIT)

    result = sandboxed.held("pause; echo ran on", change, *flags)
    assert (result.returncode, result.stdout) == (123, "")
    assert f"{name} was replaced" in result.stderr


@pytest.mark.parametrize("change", [lambda path: os.link(path, path.parent.parent / "alias"),
                                    lambda path: path.parent.rename(path.parent.with_name("old"))])
def test_any_other_way_to_the_policy_stops_the_run(user, change):
    path = user.write("ci/policy.yaml", "allow: []")
    result = Runs(user).held("pause", lambda run: (change(path), run.wait(WAIT)), "-p", path)
    assert result.returncode == 123 and "policy.yaml was replaced" in result.stderr


def test_a_policy_that_is_edited_in_place_stays_protected(sandboxed):
    path = sandboxed.user.write("policy.yaml", "allow: []\n")
    result = sandboxed.held("pause; echo x >policy.yaml; cat policy.yaml",
                            lambda _: path.write_text("# edited\n"), "-p", "policy.yaml")
    assert (result.returncode, result.stdout) == (0, "# edited\n")


def test_the_parts_of_a_log_are_protected_or_named(user):
    part = user.write("log.1", "")
    result = user.confined("echo x >log.1; echo x >log.2", "--log", "log")
    assert not part.read_text() and "log.2, which egress log reads" in result.stderr


@pytest.mark.parametrize("overlays", [True, False])
def test_root_reads_only_what_any_user_can(make_user, system, overlays):
    root = make_user("root")
    (system / "opt/closed").mkdir(0o700)
    (system / "opt/disk").mkdir()
    sh("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/opt/disk")
    files = {"etc/acme.key": 0o600, "opt/key": 0o640, "opt/closed/file": 0o644,
             "opt/disk/key": 0o600, "opt/disk/open": 0o644, "opt/open": 0o644}
    for name, mode in files.items():
        (system / name).write_text(f"{name}\n")
        (system / name).chmod(mode)
    os.chown("/opt/key", 0, 65534)
    # With one uid, it cannot mount as another.
    runs = Runs(root, wrapper=[] if overlays else ["unshare", "--map-root-user"])
    script = "cat " + " ".join(f"/{name}" for name in files) + "; head -c 1 /proc/kpageflags"
    assert runs.run(script).stdout == "opt/disk/open\nopt/open\n"
    assert runs.run("cat /opt/closed/file", "--ro", "/opt/closed").stdout == "opt/closed/file\n"


def test_root_does_not_read_a_closed_file_that_comes_later(make_user, system):
    (system / "opt/app").mkdir()

    def add(_):
        for name, mode in ("key", 0o600), ("open", 0o644):
            (system / "opt/app" / name).touch(mode)
            (system / "opt/app" / name).write_text(name)

    assert Runs(make_user("root")).held("pause; cat /opt/app/*", add).stdout == "open"


def test_root_works_in_a_project_below_a_closed_system_folder(make_user, system):
    project = system / "opt/closed/app"
    project.mkdir(parents=True)
    project.parent.chmod(0o700)
    (project.parent / "key").touch()
    result = make_user("root").confined("touch made; ls ..", cwd=project)
    assert result.stdout == "app\n" and (project / "made").exists()


@pytest.mark.parametrize("folder", ["/etc", "/etc/ssl", "/usr", "/usr/bin", "/usr/local", "/opt"])
def test_a_system_folder_is_not_made_writable(sandboxed, system, folder):
    result = sandboxed.run("echo ran", cwd=folder)
    assert (result.returncode, result.stdout) == (125, "") and "project's folder" in result.stderr


def test_a_system_folder_is_shown_as_it_is_named(make_user, system):
    root = make_user("root")
    assert root.confined("pwd; touch new", "--ro", ".", cwd="/etc/ssl").stdout == "/etc/ssl\n"
    assert not (system / "etc/ssl/new").exists()
    assert root.confined("touch new", "--rw", ".", cwd="/etc/ssl").returncode == 0


@pytest.mark.parametrize("in_image", [False, True])
def test_root_leaves_no_set_id_program(make_user, image, in_image):
    root = make_user("root")
    runs = Runs(root, ["--image", image("busybox")] if in_image else [])
    result = runs.run("""for mode in 4755 2755 755; do cp /bin/sh $mode; chmod $mode $mode; done
        cp /bin/sh installed; install -m 4755 /bin/sh installed; mkdir team; chmod g+s team
        cp /bin/sh /own && chmod 4755 /own && test -u /own && echo own && cp -a /own copied""")
    assert result.stdout == ("own\n" if in_image else "")
    marked = [path.name for path in root.folder.iterdir()
              if path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)]
    assert marked == ["team"] and (root.folder / "755").stat().st_mode & 0o777 == 0o755


def test_root_cannot_ask_for_the_bits_in_any_other_call(make_user):
    root = make_user("root")
    root.write("calls.py", """if True:
        import contextlib, ctypes, os, stat
        libc = ctypes.CDLL(None)
        how = (ctypes.c_uint64 * 3)(os.O_CREAT | os.O_WRONLY, 0o4755, 0)
        for call in [lambda: os.open("opened", os.O_CREAT | os.O_WRONLY, 0o4755),
                     lambda: os.mknod("node", stat.S_IFREG | 0o4755),
                     lambda: os.fchmod(os.open("by-descriptor", os.O_CREAT), 0o4755),
                     lambda: os.chmod("/proc/self/cwd/calls.py", 0o2755),
                     lambda: libc.syscall(452, -100, b"calls.py", 0o4755, 0),
                     lambda: libc.syscall(437, -100, b"opened2", how, ctypes.c_long(24))]:
            with contextlib.suppress(PermissionError):
                call()""")
    assert root.confined("/usr/bin/python3 calls.py").returncode == 0
    assert sh("find", root.folder, "-perm", "/6000") == ""
    assert root.run("/usr/bin/python3", "calls.py").returncode == 0
    assert len(sh("find", root.folder, "-perm", "/6000").split()) >= 4


def test_root_cannot_rewrite_a_set_id_program(make_user):
    root = make_user("root")
    paths = [root.write("plain", "old"), root.write("marked", "old", 0o4755)]
    paths[1].chmod(0o4755)
    root.confined("""for name in plain marked; do /usr/bin/python3 -c 'import mmap, os, sys
mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)[:3] = b"new"' $name; done""")
    assert [path.read_text() for path in paths] == ["new", "old"]


@pytest.mark.parametrize("in_image", [False, True])
def test_root_has_no_more_of_proc_than_any_user(make_user, image, in_image):
    """It only asks whether it could."""
    runs = Runs(make_user("root"), ["--image", image("busybox")] if in_image else [])
    result = runs.run("""cut -d ' ' -f 2,4 /proc/mounts | grep -c '^/proc/\\(meminfo\\|fs\\) ro,'
        head -c 1 /proc/sys/vm/mmap_rnd_bits; ls /proc/tty/driver
        grep -c MemTotal /proc/meminfo""")
    assert result.stdout == "2\n1\n"


@pytest.mark.parametrize("in_image", [False, True])
def test_root_cannot_change_the_hosts_devices(make_user, image, in_image):
    """Each asks for the mode that the device has already."""
    runs = Runs(make_user("root"), ["--image", image("busybox")] if in_image else [])
    with open("/dev/null") as null:
        result = runs.run("chmod 666 /dev/zero && echo zero; chmod 666 /proc/self/fd/0 && echo null"
                          "\necho x >/dev/null && head -c 3 /dev/zero | wc -c", stdin=null)
    assert result.stdout == "3\n"


def toolchain(user, kind):
    """Puts a python3 first on PATH, and gives PATH with the folder that it needs."""
    real = user.write("../home/.pyenv/bin/python3", "#!/bin/sh\necho own\n", 0o755)
    folder = {"hidden": real.parent}.get(kind, user.folder / "venv")
    if kind == "link":
        folder.mkdir()
        (folder / "python3").symlink_to(real)
    if kind == "script":
        shutil.copy("/bin/sh", real.with_name("shell"))
        user.write("venv/python3", f"#!{real.with_name('shell')}\necho own\n", 0o755)
    return {"PATH": f"{folder}:{user.environment['PATH']}"}


@pytest.mark.parametrize("kind", ["hidden", "link", "script"])
@pytest.mark.parametrize("command", [["python3", "-c", "print('system')"],
                                     ["sh", "-c", "env python3 -c 'print(1)'"]])
def test_no_other_program_runs_in_the_place_of_the_users_own(anyone, kind, command):
    path = toolchain(anyone, kind)
    assert anyone.run(*command, env=path).stdout == "own\n"
    result = anyone.run("egress", "run", "--", *command, env=path)
    assert (result.returncode, result.stdout) == (127, "")
    folder = result.stderr.split("--ro ")[1].split(",")[0]
    assert folder == f"{anyone.home}/.pyenv"
    assert anyone.run("egress", "run", "--ro", folder, "--", *command, env=path).stdout == "own\n"


def test_a_hidden_link_to_the_same_program_changes_nothing(user):
    (user.home / "bin").mkdir()
    (user.home / "bin/python3").symlink_to("/usr/bin/python3")
    path = {"PATH": f"{user.home}/bin:/usr/bin:{user.environment['PATH']}"}
    assert user.confined("python3 -c 'print(1)'; echo $PATH", env=path).stdout.split("\n")[:2] == [
        "1", path["PATH"]]
    (user.home / "pyvenv.cfg").touch()
    assert user.confined("python3 -c 'print(1)'", env=path).returncode == 127
