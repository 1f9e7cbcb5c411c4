"""Exit status, signals, pipes and terminals under `egress run`; and what it refuses to start."""
import fcntl
import os
import select
import shutil
import signal
import termios

import pytest

from product import processes, status_of
from world import WAIT, sh, wait_for


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 1", 1), ("exit 143", 143), ("kill -TERM $$", -signal.SIGTERM)])
def test_the_status_is_the_workloads(anyone, script, status):
    assert anyone.confined(script).returncode == status


def test_a_missing_command_exits_as_in_a_shell(user):
    result = user.run("egress", "run", "--", "no-such-command")
    assert result.returncode == 127 and "--ro" in result.stderr


def test_streams_are_the_workloads_own(user):
    with user.start("egress", "run", "--", "sh", "-c",
                    "read a; echo $a; exec >&-; read b; echo $b >&2") as process:
        print("one", file=process.stdin, flush=True)
        assert process.stdout.read() == "one\n"  # the end comes while the workload still runs
        print("two", file=process.stdin, flush=True)
        assert process.stderr.read() == "two\n"
    piped = user.run("bash", "-c", "egress run -- yes | head -1; echo ${PIPESTATUS[0]}")
    assert piped.stdout == "y\n141\n"


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1"])
def test_a_signal_reaches_the_workload(anyone, name, send):
    script = f"trap 'echo caught; exit 7' {name}; echo ready; sleep 60 & wait"
    with anyone.start("egress", "run", "--", "bash", "-c", script) as process:
        process.stdout.readline()
        send(process.pid, getattr(signal, f"SIG{name}"))
        assert (process.stdout.read(), process.wait(WAIT)) == ("caught\n", 7)


@pytest.mark.parametrize("number", [None, signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_run(anyone, number):
    before = processes()
    script = "setsid sleep 60 & echo ready; read line"
    with anyone.start("egress", "run", "--", "bash", "-c", script) as process:
        process.stdout.readline()
        if number:
            process.send_signal(number)
            assert process.wait(WAIT) == -number
    wait_for(lambda: processes() <= before, "every process to end")


@pytest.mark.parametrize("flag", ["--allow", "--read"])
@pytest.mark.parametrize("name, status", [("TERM", -signal.SIGTERM), ("WINCH", 0)])
def test_an_interrupt_during_the_start_means_that_nothing_runs(user, prefix, flag, name, status):
    before = processes()
    egress = user.write("bin/egress", (prefix / "bin/egress").read_bytes(), 0o755)
    # The proxy's parent is the keeper, whose parent is the command.
    user.write("bin/egress-proxy", f'''#!/bin/sh
        kill -{name} $(cut -d " " -f 4 /proc/$PPID/stat); exec egress-proxy "$@" ''', 0o755)
    result = user.run(egress, "run", flag, "ok.example.com", "--", "touch", "ran")
    assert (result.returncode, (user.folder / "ran").exists()) == (status, status == 0)
    wait_for(lambda: processes() <= before, "every process to end")


class Terminal:
    """An interactive shell."""

    def __init__(self, user):
        self.fd, far = os.openpty()
        self.shell = user.start("bash", "--norc", "-i", stdin=far, stdout=far, stderr=far,
                                env={"PS1": "outer> ", "TERM": "dumb"},
                                preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(far)
        self.type("", "outer> ")

    def type(self, keys, expected):
        os.write(self.fd, keys.encode())
        seen = ""
        while expected not in seen:
            assert select.select([self.fd], [], [], WAIT)[0], f"no {expected!r} in {seen!r}"
            seen += os.read(self.fd, 4096).decode()
        return seen


@pytest.fixture
def terminal(anyone):
    before = processes()
    made = Terminal(anyone)
    yield made
    os.close(made.fd)
    made.shell.wait(WAIT)
    wait_for(lambda: processes() <= before, "the shell's jobs to end")


def test_job_control_works(terminal, anyone):
    anyone.write("job.py", """if True:
        import os, signal
        wanted = {signal.SIGINT, signal.SIGWINCH}
        signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
        print("ready", os.isatty(0))
        for _ in wanted:
            print(signal.sigwait(wanted).name, os.get_terminal_size().columns)
        print("got", input())""")
    terminal.type("egress run -- /usr/bin/python3 job.py\n", "ready True")
    terminal.type("\x03", "SIGINT")
    fcntl.ioctl(terminal.fd, termios.TIOCSWINSZ, bytes([30, 0, 123, 0, 0, 0, 0, 0]))
    terminal.type("", "SIGWINCH 123")
    terminal.type("\x1a", "Stopped")
    wait_for(lambda: any("(python3) T" in status_of(pid) for pid in processes()), "the job to stop")
    terminal.type("fg\n", "job.py")
    terminal.type("word\n", "got word")


def test_a_shell_inside_takes_the_terminal_and_gives_it_back(terminal):
    terminal.type("sh -c \"egress run --env PS1=in\\\\ner: -- bash --norc -i; "
                  "read -p aga\\\\in: a; echo \\$a\\$a\"\n", "inner:")
    terminal.type("cat -n\nword\n", "1\tword")
    terminal.type("\x03", "inner:")
    terminal.type("exit\n", "again:")
    terminal.type("ab\n", "abab")


def test_the_workload_cannot_type_into_the_terminal(terminal):
    assert "Operation not permitted" in terminal.type(
        "egress run -- /usr/bin/python3 -c 'import fcntl, termios; "
        "fcntl.ioctl(0, termios.TIOCSTI, b\"x\")'; echo over $?\n", "over 1")


@pytest.mark.parametrize("flags, message", [
    (["-p", "missing.yaml"], "cannot read missing.yaml"),
    (["-p", "faulty.yaml"], "faulty.yaml:3:5: unknown key \"hots\""),
    (["-p", "/dev/zero"], "MiB at most"),
    (["-p", ""], "needs a value"),
    (["--allow", "https://ok.example.com"], "host alone"),
    (["--allow", "169.254.169.254"], "metadata"),
    (["--alow", "ok.example.com"], "unknown flag"),
    (["--ro", "missing"], "No such file"),
    (["--log", "/usr/log"], "audit log"),
    (["--log", "/dev/full"], "audit log")])
def test_a_fault_starts_nothing_and_leaves_nothing(user, flags, message):
    user.write("faulty.yaml", "version: 1\nallow:\n  - hots: ok.example.com\n")
    running, files = processes(), sh("find", user.base)
    result = user.confined("touch ran", *flags)
    assert result.returncode == 125 and message in result.stderr
    assert processes() <= running and sh("find", user.base) == files


@pytest.mark.parametrize("text", ["allow: []\n", "# only a comment\n", None])
def test_no_rules_deny_everything_and_no_file_is_picked_up(user, site, text):
    for name in "policy.yaml", "egress.yaml", ".egress.yaml":
        user.write(name, "allow: [ok.example.com]")
    flags = ["-p", user.write("empty.yaml", text)] if text else []
    assert user.confined("curl -s http://ok.example.com/", *flags).returncode == 6
    assert user.confined("curl -s http://ok.example.com/", "-p", "policy.yaml").returncode == 0


def test_a_missing_bubblewrap_names_its_package(user, prefix):
    result = user.run("egress", "run", "--", "/bin/true", env={"PATH": f"{prefix}/bin"})
    assert result.returncode == 125 and "apt-get install bubblewrap" in result.stderr


def test_a_failing_bubblewrap_is_not_taken_for_the_workload(user, prefix):
    user.write("../tools/bwrap", "#!/bin/sh\nexit 1\n", 0o755)
    result = user.run("egress", "run", "--", "/bin/true",
                      env={"PATH": f"{prefix}/bin:{user.base}/tools"})
    assert result.returncode == 125 and "nothing was run" in result.stderr


@pytest.mark.parametrize("command, status", [("egress run -- touch ran", 125),
                                             ("canary run $IMAGE", 2)])
@pytest.mark.parametrize("restriction, remedy", [
    ("apparmor", "kernel.apparmor_restrict_unprivileged_userns=0"),
    ("limit", "user.max_user_namespaces")])
def test_restricted_user_namespaces_name_the_remedy(make_user, user, image, command, status,
                                                    restriction, remedy):
    # A chroot makes unshare fail with EPERM, and a tmpfs shows Ubuntu's setting. The limit is
    # that of a user namespace made here. Neither touches the machine's own settings.
    environment = {**user.environment, "IMAGE": image("scratch"), "XDG_CACHE_HOME": str(user.home)}
    if restriction == "apparmor":
        (user.base / "root").mkdir()
        result = make_user("root").run("unshare", "--mount", "sh", "-ec", f"""
            mount -t tmpfs tmpfs /proc/sys/kernel
            echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
            mount --rbind / {user.base}/root
            {shutil.which("chroot", path=environment["PATH"])} --userspec {user.uid}:{user.uid} \
                {user.base}/root sh -c 'cd {user.folder}; {command}'""", env=environment)
    else:
        result = user.run("unshare", "--map-root-user", "sh", "-ec",
                          f"echo 0 >/proc/sys/user/max_user_namespaces; {command}", env=environment)
    assert result.returncode == status and remedy in result.stderr
    assert os.listdir(user.folder) == []
