"""Runs the installed commands, as root or as an ordinary user."""
import json
import os
import socket
import ssl
import subprocess
import tempfile
from pathlib import Path

import pytest

from world import WAIT, dns_query, family_of, inside, read_until

REPOSITORY = Path(__file__).resolve().parents[2]
USERS = {"root": 0, "tester": 54321, "ranged": 54322}


class User:
    """A user with a fresh home folder, who works in a project's folder beside it."""

    def __init__(self, name, scratch, environment):
        self.name, self.uid = name, USERS[name]
        self.base = Path(tempfile.mkdtemp(dir=scratch))
        self.home, self.folder = self.base / "home", self.base / "project"
        for folder in self.base, self.home, self.folder:
            folder.mkdir(exist_ok=True)
            os.chown(folder, self.uid, self.uid)
        self.environment = {**environment, "HOME": str(self.home),
                            "EGRESS_STATE_DIR": str(self.base / "state"),
                            "XDG_CACHE_HOME": str(scratch / "caches" / name)}

    def write(self, name, text, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        path.chmod(mode)
        for owned in path, path.parent:
            os.chown(owned, self.uid, self.uid)
        return Path(os.path.normpath(path))

    def start(self, *argv, env=None, **options):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        return subprocess.Popen(
            [str(word) for word in argv], env={**self.environment, **(env or {})}, user=self.uid,
            group=self.uid, extra_groups=[],
            **{"cwd": self.folder, "text": True, "start_new_session": True, **pipes, **options})

    def run(self, *argv, input=None, timeout=120, **options):
        with self.start(*argv, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=timeout)
            finally:
                process.kill()
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def confined(self, script, *flags, **options):
        return self.run("egress", "run", *flags, "--", "bash", "-c", script, **options)


class Runs:
    """Scripts under `egress run`. In one that is `held`, `pause` waits for the test."""

    def __init__(self, user, flags=(), wrapper=()):
        self.user, self.flags, self.wrapper = user, list(flags), list(wrapper)

    def argv(self, script, flags):
        return [*self.wrapper, "egress", "run", *self.flags, *flags, "--", "sh", "-c",
                "pause() { echo paused; read line; }\n" + script]

    def run(self, script, *flags, **options):
        return self.user.run(*self.argv(script, flags), **options)

    def held(self, script, meanwhile, *flags, **options):
        with self.user.start(*self.argv(script, flags), **options) as process:
            try:
                before = ""
                while (line := process.stdout.readline()) != "paused\n":
                    assert line, process.stderr.read()
                    before += line
                meanwhile(process)
                stdout, stderr = process.communicate("\n", timeout=120)
            finally:
                process.kill()
        return subprocess.CompletedProcess(script, process.returncode, before + stdout, stderr)


class Sandbox:
    """A network from `egress up`, in which the test itself plays the workload."""

    def __init__(self, user, name, policy, *flags, **options):
        self.user, self.name = user, name
        self.log = user.base / f"{name}.jsonl"
        result = user.run("egress", "up", name, "-p", user.write(f"{name}.yaml", policy),
                          "--log", self.log, *flags, **options)
        assert result.returncode == 0, result.stderr
        self.info = json.loads(result.stdout)
        self.held = open(self.info["netns"])
        self.network = f"/proc/{os.getpid()}/fd/{self.held.fileno()}"

    def change(self, command, policy, *flags, **options):
        """Runs reload or bind, and takes in what it prints if it works."""
        result = self.user.run("egress", command, self.name, "-p",
                               self.user.write(f"{self.name}.yaml", policy), *flags, **options)
        if result.returncode == 0:
            self.info = json.loads(result.stdout)
        return result

    def reload(self, *arguments, **options):
        result = self.change("reload", *arguments, **options)
        assert (result.returncode, result.stderr) == (0, "")

    def bind(self, *arguments, **options):
        result = self.change("bind", *arguments, **options)
        assert (result.returncode, result.stderr) == (0, "")

    def state(self):
        listed = json.loads(self.user.run("egress", "ls", "--json").stdout)
        return next((one["state"] for one in listed if one["name"] == self.name), None)

    def events(self):
        return [r["event"] for r in self.records() if r["event"] != "decision"]

    def down(self):
        self.held.close()
        assert self.user.run("egress", "down", self.name).returncode == 0

    def open(self, address, kind=socket.SOCK_STREAM):
        with inside(self.network):
            made = socket.socket(family_of(address), kind)
        made.settimeout(WAIT)
        return made

    def query(self, name, kind=1, server=None):
        server = server or self.info["dns"]
        with self.open(server, socket.SOCK_DGRAM) as client:
            client.connect((server, 53))
            client.send(dns_query(name, kind))
            return client.recv(512)

    def resolve(self, name, family=socket.AF_INET):
        reply = self.query(name, 1 if family == socket.AF_INET else 28)
        assert reply[7] == 1, f"{name} has no address"
        return socket.inet_ntop(family, reply[-4 if family == socket.AF_INET else -16:])

    def dial(self, address, port):
        connection = self.open(address)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            connection.connect((address, port))
        except OSError:
            connection.close()
            raise
        return connection

    def connect(self, name="ok.example.com", port=80):
        return self.dial(self.resolve(name), port)

    def secure(self, name="ok.example.com", protocols=("http/1.1",), connection=None):
        """Inspected TLS, verified as strictly as Python 3.13 does."""
        context = ssl.create_default_context(cafile=self.info["ca"])
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.set_alpn_protocols(protocols)
        return context.wrap_socket(connection or self.connect(name, 443), server_hostname=name)

    def proxy(self):
        return self.dial(self.info["dns"], int(self.info["proxy"].rsplit(":", 1)[1]))

    def tunnel(self, authority):
        """The connection after a CONNECT, and the status of the answer."""
        connection = self.proxy()
        connection.sendall(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode())
        return connection, int(read_until(connection).split()[1])

    def records(self, ends=False):
        """An `end` can come at any time, so it is left out unless asked, as is half a line."""
        return [record for record in map(json.loads, self.log.read_text().split("\n")[:-1])
                if ends or record["event"] != "end"]

    def refusals(self):
        return [r["reason"] for r in self.records() if r.get("decision") in ("deny", "error")]

    def peak_memory(self):
        status = Path(f"/proc/{self.info['pid']}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024


def echoes(connection):
    """Whether a connection to world.echo still carries bytes both ways."""
    try:
        connection.sendall(b"ping")
        return connection.recv(4) == b"ping"
    except ConnectionError:
        return False


def status_of(pid):
    """Its line in /proc, or nothing if it has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def processes():
    """Every live process of this test run."""
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return {pid for pid in pids if status_of(pid).rpartition(") ")[2][:1] not in ("", "Z")}


def find_program(folder, pattern):
    """One that scripts/setup fetches where it can."""
    return next(folder.glob(pattern), None) or pytest.skip(f"no {pattern}: run scripts/setup test")
