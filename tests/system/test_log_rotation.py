"""The audit log while it is rotated, moved, removed, shared and full."""
import contextlib
import gzip
import json
import os
import shutil
import signal
import threading

import pytest

from product import REPOSITORY, Sandbox, echoes
from web import ask
from world import WAIT, echo, sh, wait_for

POLICY = "allow: [ok.example.com, 'ok.example.com:7000']"
FETCH = "while read -r _; do curl -so /dev/null -w '%{http_code}\n' ok.example.com; done"


def logrotate(user, log, *directives):
    settings = user.write("rotate.conf", "\n".join([f"{log} {{", "rotate 99", *directives, "}\n"]))
    result = user.run("logrotate", "--force", "--state", user.home / "status", settings)
    assert (result.returncode, result.stderr) == (0, "")


def records(user, *words):
    result = user.run("egress", "log", "--records", *words)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def requests_in(found):
    return sum(r.get("decision") == "allow" and r["via"] == "http" for r in found)


def text_of(path):
    return path.read_text() if path.exists() else ""


def verify(user, *words):
    return user.run("egress", "log", "--verify", *words)


def answer_at_once(connection):
    """In one packet, so that no delayed acknowledgement slows the load down."""
    while connection.recv(4096):
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n")


def log_folder(user):
    return user.write("../logs/other", "").parent.resolve()


@contextlib.contextmanager
def sandbox_of(user, log=None):
    sandbox = Sandbox(user, "box", POLICY)
    try:
        if log:
            sandbox.bind(POLICY, "--log", log)
        yield sandbox
    finally:
        sandbox.down()


@contextlib.contextmanager
def fetcher(user, how, log, image):
    """Gives a function that makes one request and gives its status. The log's path is relative."""
    flags = ["--allow", "ok.example.com", "--log", os.path.relpath(log, user.folder)]
    if how in ("run", "image"):
        words = ["sh", "-c", FETCH]
        if how == "image":
            flags += ["--image", image("busybox")]
            words[2] = "while read -r _; do wget -qO /dev/null ok.example.com; echo 20$?; done"
        with user.start("egress", "run", *flags, "--", *words) as run:
            def fetch():
                print(file=run.stdin, flush=True)
                return int(run.stdout.readline())
            yield fetch
    elif how == "proxy":
        with user.start("egress", "proxy", "--listen", "3129", *flags) as proxy:
            try:
                assert proxy.stdout.readline()
                yield lambda: int(user.run("curl", "-so", "/dev/null", "-w", "%{http_code}", "-x",
                                           "127.0.0.1:3129", "ok.example.com").stdout)
            finally:
                proxy.terminate()
                proxy.communicate(timeout=WAIT)
    else:
        commands = {"up": [["up", *flags]], "bind": [["up", *flags], ["bind", *flags[:2]]],
                    "bind --log": [["up"], ["bind", *flags]]}[how]
        try:
            for command, *words in commands:
                info = json.loads(user.run("egress", command, "box", *words).stdout)
            yield lambda: int(sh("nsenter", f"--net={info['netns']}", "curl", "-so", "/dev/null",
                                 "-w", "%{http_code}", "-x", info["proxy"], "ok.example.com"))
        finally:
            user.run("egress", "down", "box")


@pytest.mark.parametrize("how", ["run", "image", "proxy", "up", "bind", "bind --log"])
def test_records_follow_logrotate(anyone, site, image, how):
    log = log_folder(anyone) / "log"
    with fetcher(anyone, how, log, image) as fetch:
        for _ in range(2):
            assert fetch() == 200
            logrotate(anyone, log, "create", "compress")
        assert fetch() == 200
        assert log.read_text().count('"decision":"allow","reason":"allowed","via":"http"') >= 1
    found = records(anyone, log)
    assert found[-1]["event"] == "stop" and verify(anyone, log).returncode == 0
    assert sum(r.get("via") == "http" and "decision" in r and "address" not in r
               for r in found) == len(site.requests) == 3


@pytest.mark.parametrize("directives", [
    "create compress", "nocreate compress", "copytruncate compress", "copytruncate",
    "create compress delaycompress", "create compress dateext"])
def test_no_record_is_lost_or_doubled_under_load(user, serve, directives):
    serve(answer_at_once, 80)
    log = log_folder(user) / "log"
    statuses, done = [], threading.Event()
    with sandbox_of(user, log) as sandbox:
        connection = sandbox.connect()

        def load():
            while not done.is_set() and len(statuses) < 50000:
                statuses.append(ask(connection).status)

        thread = threading.Thread(target=load)
        thread.start()
        try:
            for turn in range(4):
                goal = len(statuses) + 200
                wait_for(lambda: len(statuses) > goal, "more requests")
                logrotate(user, log, *directives.split(), f"dateformat -%Y%m%d-{turn}")
        finally:
            done.set()
            thread.join()
    assert set(statuses) == {200}
    assert requests_in(records(user, log)) == len(statuses)
    for named in [log], sorted(log.parent.glob("log*")):
        assert verify(user, *named).stderr == ""


@pytest.mark.parametrize("command", [
    "mv logs/log logs/moved", "rm logs/log", "rm -r logs", "mv logs elsewhere", ": >logs/log"])
def test_an_open_tunnel_gets_a_record_in_the_new_file(anyone, serve, site, command):
    serve(echo, 7000)
    log = log_folder(anyone) / "log"
    with sandbox_of(anyone, log) as sandbox:
        tunnel = sandbox.connect(port=7000)
        assert echoes(tunnel)
        assert anyone.run("sh", "-c", command, cwd=anyone.base).returncode == 0
        assert echoes(tunnel) and '"event":"open"' in text_of(log)
        assert echoes(tunnel) and ask(sandbox.connect()).status == 200
        found = records(anyone, log)
    assert ("open", "ok.example.com", 7000) in [
        (r["event"], r.get("host"), r.get("port")) for r in found]
    assert requests_in(found) == 1


@pytest.mark.parametrize("plant", [
    "ln -s ../home/precious new", "ln ../home/precious new", "mkfifo new", "ln -s ../home/not new"])
def test_nothing_but_a_file_of_its_own_becomes_the_log(anyone, serve, site, plant):
    serve(echo, 7000)
    log, precious = log_folder(anyone) / "log", anyone.write("../home/precious", "kept")
    with sandbox_of(anyone, log) as sandbox:
        connection, tunnel = sandbox.connect(), sandbox.connect(port=7000)
        assert ask(connection).status == 200 and echoes(tunnel)
        assert anyone.run("sh", "-c", f"{plant} && mv new log", cwd=log.parent).returncode == 0
        assert ask(connection).status == 503 and len(site.requests) == 1
        wait_for(lambda: not echoes(tunnel), "the tunnel to be reset")
        assert precious.read_text() == "kept" and not (anyone.home / "not").exists()
        log.unlink()
        assert ask(sandbox.connect()).status == 200 and '"log-failed"' in log.read_text()


def test_a_link_in_the_folders_place_is_not_followed(anyone, site):
    log = log_folder(anyone) / "log"
    with sandbox_of(anyone, log) as sandbox:
        connection = sandbox.connect()
        assert ask(connection).status == 200
        shutil.rmtree(log.parent)
        log.parent.symlink_to(anyone.home)
        assert ask(connection).status == 503 and not (anyone.home / "log").exists()


def test_a_fifo_is_a_log(user, site):
    fifo = user.base / "fifo"
    user.run("mkfifo", fifo)
    with user.start("cat", fifo) as reader:
        with sandbox_of(user, fifo) as sandbox:
            fifo.unlink()
            assert ask(sandbox.connect()).status == 200
        assert requests_in(map(json.loads, reader.communicate(timeout=WAIT)[0].splitlines())) == 1


def test_the_default_log_is_never_deleted(anyone):
    log = anyone.home / ".local/state/egress/audit.jsonl"
    for job in "123":
        anyone.confined("true", "--job", job)
        if job != "3":
            with log.open("ab") as file:
                file.write((b" " * (1 << 20) + b"\n") * 64)
    assert len(list(log.parent.iterdir())) == 3 and log.stat().st_size < 4096
    assert [r["job"] for r in records(anyone)] == list("112233")
    assert verify(anyone).returncode == 0


def test_a_keeper_that_is_late_with_one_answer_is_still_waited_for(user, serve):
    """Just after a change in the log's folder the proxy asks again, and waits only briefly."""
    serve(answer_at_once, 80)
    folder = log_folder(user)
    with sandbox_of(user, folder / "log") as sandbox:
        connection, keeper = sandbox.connect(), sandbox.info["keeper"]
        assert ask(connection).status == 200
        (folder / "first").touch()
        assert ask(connection).status == 200
        os.kill(keeper, signal.SIGSTOP)
        threading.Timer(1, os.kill, [keeper, signal.SIGCONT]).start()
        assert ask(connection).status == 200
        (folder / "second").touch()
        assert ask(connection).status == 200


def test_a_torn_line_takes_no_other_sandboxs_record(up, user, filler, site):
    one, other = up(), up()
    other.bind(POLICY, "--log", one.log, "--job", "whole")
    first, second = one.connect(), other.connect()
    assert 503 in [ask(first).status for _ in range(100)]
    os.kill(one.info["pid"], signal.SIGSTOP)
    filler.unlink()
    assert ask(second).status == 200
    os.kill(one.info["pid"], signal.SIGCONT)
    user.run("egress", "down", other.name)
    assert requests_in(records(user, one.log)) == len(site.requests)
    assert all(line.count('{"version"') <= 1 for line in one.log.read_text().splitlines())
    assert verify(user, one.log, "--job", "whole").returncode == 0


@pytest.mark.parametrize("kept", [1, 5, 40, -2, -1])
def test_a_record_behind_a_torn_line_of_a_stored_log_is_read(user, kept):
    whole, other = ((REPOSITORY / f"tests/samples/audit-1-{name}.jsonl").read_bytes()
                    for name in ("chained", "summary"))
    torn = other.splitlines(keepends=True)[0][:kept]
    found = records(user, user.write("log", torn + whole))
    assert found[kept == -1:] == list(map(json.loads, whole.splitlines()))


def test_a_whole_job_verifies_when_the_oldest_part_is_gone(anyone):
    log = log_folder(anyone) / "log"
    anyone.confined("true", "--log", log, "--job", "gone")
    with sandbox_of(anyone) as sandbox:
        for job in "cut", "whole":
            sandbox.bind(POLICY, "--log", log, "--job", job)
            logrotate(anyone, log, "create", "compress")
            sandbox.query("no.test")
    assert verify(anyone, log, "--job", "cut").returncode == 0
    log.with_name("log.2.gz").unlink()
    assert verify(anyone, log, "--job", "whole").returncode == 0
    for flags in [], ["--job", "cut"], ["--job", "gone"]:
        assert verify(anyone, log, *flags).returncode == 1
    part = log.with_name("log.1.gz")
    part.write_bytes(part.read_bytes()[:100])
    assert verify(anyone, log, "--job", "whole").returncode == 1


def test_a_damaged_last_record_is_not_taken_for_anothers(user):
    user.confined("true", "--log", "../log", "--job", "7")
    text = (user.base / "log").read_text()
    assert verify(user, user.write("copy", text + text[:50]), "--job", "7").returncode == 0
    assert verify(user, user.write("copy", text[:-9]), "--job", "7").returncode == 1


def test_every_reader_takes_every_part_and_no_other_log(user, site):
    log = log_folder(user) / "log"
    user.confined("curl ok.example.com no.test", "--allow", "ok.example.com", "--log", log)
    log.with_name("log-20270131.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    user.confined("curl never.test", "--log", log.with_name("log-2"))
    for _ in range(2):
        learned = user.run("egress", "learn", "--from", log).stdout
        assert "no.test" in learned and "never.test" not in learned
        policy = user.write("p.yaml", "allow: [ok.example.com, idle.example.com]")
        checked = user.run("egress", "check", policy, "--log", log)
        said = checked.stdout + checked.stderr
        assert "idle.example.com is unused" in said and "ok.example.com is unused" not in said
        user.confined("true", "--log", log)


def test_a_strangers_file_in_a_public_folder_is_neither_written_nor_read(make_user, site):
    root, stranger = make_user("root"), make_user("tester")
    log = log_folder(root) / "log"
    root.base.chmod(0o755)
    log.parent.chmod(0o777)
    stranger.confined("true", "--log", log.with_name("log.2"), "--job", "forged")
    with sandbox_of(root, log) as sandbox:
        connection = sandbox.connect()
        assert ask(connection).status == 200
        stranger.run("sh", "-c", "touch new && mv new log", cwd=log.parent)
        assert ask(connection).status == 503 and log.read_text() == ""
        log.unlink()
        assert ask(sandbox.connect()).status == 200
    assert records(root, log, "--job", "forged") == []
    assert records(root, log, log.with_name("log.2"), "--job", "forged")


def test_a_part_that_is_being_compressed_is_read_once(user):
    text = (REPOSITORY / "tests/samples/audit-1-chained.jsonl").read_bytes()
    user.write("log.1", text)
    for size in 0, 20, 400, None:
        user.write("log.1.gz", gzip.compress(text)[:size])
        assert f"Verified: {len(text.splitlines())} " in verify(user, "log").stdout


def test_parts_may_overlap_but_not_differ(user):
    lines = (REPOSITORY / "tests/samples/audit-1-chained.jsonl").read_bytes().splitlines(True)
    user.write("log.1", b"".join(lines[:3]))
    user.write("log", b"".join(lines[1:]))
    assert f"Verified: {len(lines)} " in verify(user, "log").stdout
    user.write("log", b"".join(lines[1:]).replace(b'"time":"2', b'"time":"3', 1))
    assert "repeated" in verify(user, "log").stderr
