"""What a workload of `egress run` can see and change."""
import os
import socket

import pytest


def test_only_the_current_folder_and_named_paths_are_visible(anyone):
    for name in "home/secret", "other/file", "shown/file", "shared/file":
        anyone.write(f"../{name}", "contents")
    result = anyone.confined(
        "echo made >made; ls -A ~ /run /tmp | grep -v : | xargs; ls .. | xargs; cat ../shown/file; "
        "for f in ../shown/new /usr/new /etc/new ../shared/new; do touch $f && echo $f; done",
        "--ro", "../shown", "--rw", anyone.base / "shared")
    assert result.stdout == "\nhome project shared shown\ncontents../shared/new\n"
    assert (anyone.folder / "made").stat().st_uid == anyone.uid


def test_the_trust_files_are_whole_at_once_and_cannot_be_changed(anyone, authority):
    result = anyone.confined(
        "cd /dev/.egress; cmp ca-bundle.pem /etc/ssl/certs/ca-certificates.crt && "
        "cat ca-bundle.pem; for f in * new; do touch $f || rm $f && echo $f; done; cat ca.pem >&2",
        "--read", "ok.example.com")
    own = result.stderr[result.stderr.index("-----BEGIN"):]
    assert result.stdout == authority.certificate.read_text() + own


@pytest.mark.parametrize("flag", ["--allow", "--read"])
def test_a_proxy_that_fails_at_its_last_step_starts_nothing(user, flag):
    result = user.confined("touch ran", flag, "ok.example.com", "--log", "/dev/full")
    assert result.returncode == 125 and "cannot write the audit log" in result.stderr
    assert not (user.folder / "ran").exists()


def test_root_can_work_in_anothers_folder_but_not_read_the_systems_secrets(make_user, user):
    result = make_user("root").confined(
        "touch made; wc -c </etc/shadow; mount -o remount,rw /usr || ip link set eth0 down "
        "|| echo powerless", cwd=user.folder)
    assert result.stdout in ("powerless\n", "0\npowerless\n") and (user.folder / "made").exists()


def test_root_cannot_write_the_hosts_settings(make_user):
    check = "test -w /proc/sys/kernel/core_pattern"
    root = make_user("root")
    assert (root.run("sh", "-c", check).returncode, root.confined(check).returncode) == (0, 1)


def test_the_home_of_whoever_ran_sudo_is_refused(make_user, scratch):
    (scratch / "ranged").mkdir()
    root = make_user("root")
    assert root.confined("true", cwd=scratch / "ranged").returncode == 0
    assert root.confined("true", cwd=scratch / "ranged", env={"SUDO_USER": "ranged"}).returncode


def test_a_read_only_path_cannot_be_replaced(user):
    user.write("a/other", "")
    user.write("a/hooks/run", "")
    assert user.confined("mv a b || mv a/hooks c || touch a/new", "--ro", "a/hooks").returncode == 0
    assert sorted(os.listdir(user.folder / "a")) == ["hooks", "new", "other"]


def test_a_bwrap_that_a_workload_left_is_not_run(user):
    user.write("venv/bwrap", "#!/bin/sh\ntouch escaped\n", 0o755)
    result = user.confined("true", env={"PATH": f"{user.folder}/venv:{user.environment['PATH']}"})
    assert result.returncode == 125 and not (user.folder / "escaped").exists()


def test_a_policy_on_standard_input_cannot_be_rewritten(user):
    with open(user.write("../other/policy.yaml", "allow: []")) as policy:
        assert user.confined("true", "-p", policy.name, stdin=policy).returncode == 125
    assert user.run("bash", "-c", "egress run -p <(echo 'allow: []') -- true").returncode == 0


@pytest.mark.parametrize("folder", ["/", "home", "."])
def test_the_root_and_home_folders_are_refused(anyone, folder):
    result = anyone.confined("echo ran", cwd=anyone.base / folder)
    assert (result.returncode, result.stdout) == (125, "") and "project's folder" in result.stderr


def test_the_environment_is_an_allowlist_in_proc_too(anyone):
    result = anyone.confined(
        "cat /proc/*/environ /proc/*/cmdline 2>/dev/null | tr '\\0' '\\n'",
        "--env", "PASSED", "--env", "SET=a b=c", "--env", "UNSET",
        env={"SECRET": "hunter2", "PASSED": "yes", "http_proxy": "http://no.test"})
    lines = result.stdout.splitlines()
    assert {"PASSED=yes", "SET=a b=c", "LANG=C.UTF-8"} <= set(lines)
    assert not [line for line in lines if "hunter2" in line or "no.test" in line or "UNSET" in line]
    assert anyone.confined("echo /proc/[0-9]*").stdout == "/proc/1 /proc/2\n"


@pytest.mark.parametrize("name", ["ci/deep/policy.yaml", "ci/logs/audit.jsonl"])
def test_the_policy_and_the_log_cannot_be_changed(anyone, name):
    anyone.write("ci/other", "")
    policy = anyone.write("ci/deep/policy.yaml", "allow: []\n")
    log = anyone.write("ci/logs/audit.jsonl", "")
    folder = os.path.dirname(name)
    attacks = [f"echo forged >>{name}", f"rm -f {name}", f"mv {name} x", f"mv {folder} x",
               "mv ci x", f"echo forged >x; mv x {name}", f"ln {name} y", f"chmod 0 {name}",
               f"unshare -rm sh -c 'umount {name} && echo forged >{name}'"]
    result = anyone.confined(
        "".join(f"({attack}) && echo {i}; " for i, attack in enumerate(attacks))
        + f"touch {folder}/beside && echo fine", "-p", policy, "--log", "ci/logs/audit.jsonl")
    assert result.stdout == "fine\n"
    assert policy.read_text() == "allow: []\n" and "forged" not in log.read_text()


@pytest.mark.parametrize("flag", ["-p", "--log", "--ro"])
def test_a_link_that_a_workload_could_have_planted_is_refused(user, flag):
    target = user.write("../other/file", "")
    os.symlink(target.parent, user.folder / "link")
    result = user.confined("echo ran", flag, "link/file")
    assert result.returncode == 125 and "real path" in result.stderr and not target.read_text()
    assert user.confined("echo ran", flag, target).stdout == "ran\n"


def test_a_named_link_elsewhere_works_inside(user):
    os.symlink(user.write("../other/file", "contents").parent, user.base / "link")
    assert user.confined("cat ../link/file", "--ro", user.base / "link").stdout == "contents"


def test_a_policy_with_a_second_name_is_refused(user):
    os.link(user.write("../other/policy.yaml", ""), user.folder / "alias")
    assert "hard link" in user.confined("true", "-p", "../other/policy.yaml").stderr


def test_a_host_socket_works_only_when_it_is_named(user):
    path = user.folder / "agent.sock"
    script = "/usr/bin/python3 -c \"from socket import *; socket(AF_UNIX).connect('agent.sock')\""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{path}.new")
        os.rename(f"{path}.new", path)
        path.chmod(0o777)
        listener.listen()
        listener.setblocking(False)
        assert user.confined(script).returncode == 1
        with pytest.raises(BlockingIOError):
            listener.accept()
        assert user.confined(script, "--rw", path).returncode == 0
        listener.accept()[0].close()


def test_pipes_are_inherited_and_sockets_are_not(anyone):
    reading, writing = os.pipe()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as outside:
        result = anyone.confined(f"echo hi >&{writing}; ls -l /proc/$$/fd/ | grep -c socket",
                                 pass_fds=[writing, outside.fileno()])
        assert (result.stdout, os.read(reading, 9)) == ("0\n", b"hi\n")
        refused = anyone.confined("echo ran", stdin=outside)
        assert refused.returncode == 125 and "network socket" in refused.stderr


def test_calls_that_pass_namespaces_are_refused(anyone):
    # The vsock socket is only created. Its second spelling has junk in the upper bits.
    anyone.write("calls.py", """if True:
        import ctypes, platform
        libc = ctypes.CDLL(None, use_errno=True)
        number = {"x86_64": 41, "aarch64": 198}[platform.machine()]
        for call in [(number, 2, 1, 0), (number, 40, 1, 0), (number, 1 << 32 | 40, 1, 0),
                     (425, 0, 0)]:
            print(0 if libc.syscall(*map(ctypes.c_long, call)) >= 0 else ctypes.get_errno())""")
    assert anyone.confined("/usr/bin/python3 calls.py").stdout.split() == ["0", "97", "97", "38"]
