"""What a command sent before it ended arrives, or the run fails and says so."""
import contextlib
import threading

from product import Runs
from world import WAIT, read_all, read_until

SIZE = 400_000
# Each sends and exits, and waits for no answer.
SENDER = f"""if True:
    import socket, ssl, sys
    connection = socket.create_connection(("ok.example.com", int(sys.argv[1])))
    if sys.argv[1] == "443":
        context = ssl.create_default_context()
        context.maximum_version = ssl.TLSVersion.TLSv1_2  # which sends nothing to be left unread
        connection = context.wrap_socket(connection, server_hostname="ok.example.com")
    connection.sendall(b"POST / HTTP/1.1\\r\\nHost: ok.example.com\\r\\n"
                       b"Content-Length: {SIZE}\\r\\n\\r\\n" + bytes({SIZE}))"""


def test_a_server_that_reads_late_gets_everything(make_user, serve, authority, image):
    """One wait, longer than ten seconds, serves every way of sending."""
    late, context = threading.Event(), authority.server("ok.example.com")

    def read_late(connection):
        if connection.getsockname()[1] == 443:
            connection = context.wrap_socket(connection, server_side=True)
        late.wait(3 * WAIT)
        if connection.getsockname()[1] == 80:  # a word from the server must lose nothing
            connection.sendall(b"HTTP/1.1")
        read_until(connection)
        return len(read_all(connection))

    servers = {port: serve(read_late, port) for port in (7000, 80, 443)}
    with contextlib.ExitStack() as stack:
        runs = []
        for user in make_user("root"), make_user("tester"):
            for port, access in (7000, "tcp"), (80, "tunnel"), (443, "tunnel"), (443, "write"):
                policy = user.write(f"{access}-{port}.yaml", "allow: [{host: ok.example.com, "
                                    f"access: {access}, ports: [{port}]}}]")
                runs.append((port, stack.enter_context(user.start(
                    "egress", "run", "--name", policy.stem, "-p", policy, "--",
                    "/usr/bin/python3", "-c", SENDER, port))))
            runs.append((7000, stack.enter_context(user.start(
                "egress", "run", "--image", image("debian"), "--allow", "ok.example.com:7000", "--",
                "bash", "-c", rf"(printf '\r\n\r\n'; head -c {SIZE} /dev/zero) "
                ">/dev/tcp/ok.example.com/7000"))))
        assert "waiting for a server" in runs[0][1].stderr.readline()
        late.wait(10)
        late.set()
        assert [(run.wait(WAIT), servers[port].result()) for port, run in runs] == [
            (0, SIZE)] * len(runs)


def test_a_server_that_never_reads_fails_the_run(anyone, serve, shim):
    knobs, done = shim(anyone), threading.Event()
    serve(lambda connection: done.wait(3 * WAIT), 7000)
    with anyone.start("egress", "run", "--allow", "ok.example.com:7000", "--",
                      "/usr/bin/python3", "-c", SENDER, 7000) as run:
        assert "waiting for a server" in run.stderr.readline()
        knobs.steady_seconds += 60
        assert run.wait(WAIT) == 123 and "ok.example.com:7000" in (said := run.stderr.read())
    done.set()
    assert "[undelivered]" in said


def test_a_dial_that_fails_after_the_command_has_ended_fails_the_run(user, dns):
    """The resolver stays silent until the command has ended."""
    dns.records["ok.example.com"] = None
    with user.start(*Runs(user).argv("echo data | bash -c 'cat >/dev/tcp/ok.example.com/7000'",
                                     ["--allow", "ok.example.com:7000"])) as run:
        assert "waiting for a server" in run.stderr.readline()
        dns.records["ok.example.com"] = []
        assert run.wait(WAIT) == 123 and "[undelivered]" in run.stderr.read()
