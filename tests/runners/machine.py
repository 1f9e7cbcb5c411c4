"""A throwaway view of this machine for real runners, which write all over one."""
import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from deployment import locked_policy
from product import REPOSITORY, User, processes
from web import Site
from world import OK, STRANGER, Capture, Server, sh, wait_for

SERVERS, TOOLS = REPOSITORY / "build/servers/usr", REPOSITORY / "build/tools/bin"
READ = "allow: [{host: ok.example.com, access: read}]"
POLICY = "egress-canary/policy"
WITNESSED = Path("/etc/egress/policies/witnessed.yaml")
KEPT = {"startup_window": "inconclusive"}  # where EXEC leads into a sandbox that is running already

# It prints 200 for the allowed host, and fails to reach the stranger by name and by address.
FETCH = f"""curl -sS -o /dev/null -w '%{{http_code}}' https://ok.example.com/from-inside &&
    ! curl -s -m 5 http://no.test/ && ! curl -s -m 5 http://{STRANGER}/"""

# Sysctls that kubelet and dockerd set, and that no namespace confines.
MACHINE_WIDE = ["kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys",
                "kernel/keys/root_maxbytes", "vm/overcommit_memory", "vm/panic_on_oom"]


def need_tools(*names):
    if not all((TOOLS / name).exists() for name in names):
        pytest.skip(f"{', '.join(names)}: scripts/setup installs them if micromamba is on PATH")


def cgroups():
    return {folder for folder, _, _ in os.walk("/sys/fs/cgroup")}


class Machine(User):
    def __init__(self, scratch, prefix, authority, stack):
        super().__init__("root", scratch, {"SSL_CERT_FILE": str(authority.certificate)})
        self.stack = stack
        self.bin = self.base / "bin"  # some runners cannot take a path with a space
        sh("cp", "-r", prefix / "bin", self.bin)
        self.base.chmod(0o755)
        self.environment["PATH"] = (f"{self.bin}:{SERVERS}/bin:{SERVERS}/sbin:{TOOLS}:"
                                    "/usr/sbin:/usr/bin:/sbin:/bin")
        del self.environment["EGRESS_STATE_DIR"]

    def mount(self, *argv):
        sh("mount", *argv)
        self.stack.callback(sh, "umount", "--lazy", argv[-1])

    def cover(self):
        kept = [at for at in sh("findmnt", "-rno", "TARGET").split() if at.startswith("/etc/")]
        texts = {path: Path(path).read_bytes() for path in kept if Path(path).is_file()}
        for name in "upper", "work":
            (self.base / name).mkdir()
        layers = f"lowerdir=/etc,upperdir={self.base}/upper,workdir={self.base}/work"
        self.mount("-t", "overlay", "-o", layers, "etc", "/etc")
        for path, text in texts.items():
            Path(path).write_bytes(text)
        for path in "/opt", "/var/lib", "/var/log", "/dev/shm":
            self.mount("-t", "tmpfs", "-o", "mode=755" if path != "/dev/shm" else "mode=1777",
                       "tmpfs", path)
        sh("mount", "--make-shared", "/var/lib")  # for the volumes that the kubelet mounts
        # crun refuses a host that has both versions of cgroups.
        if os.path.ismount("/sys/fs/cgroup/unified"):
            self.mount("-t", "tmpfs", "tmpfs", "/sys/fs/cgroup/unified")
        self.policy("read", READ)

    def policy(self, name, text):
        path = Path(f"/etc/egress/policies/{name}.yaml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def do(self, *argv, **options):
        result = self.run(*argv, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    def daemon(self, *argv, stack=None):
        """It is stopped when `stack` closes, or else with the machine."""
        stack = stack or self.stack
        log = stack.enter_context(open(self.base / f"{argv[0]}.log", "a"))
        masks = "".join(f"mount --bind {self.write(name, Path('/proc/sys', name).read_text())} "
                        f"/proc/sys/{name}; " for name in MACHINE_WIDE)
        if argv[0] in ("dockerd", "kubelet"):
            argv = ["unshare", "--mount", "--propagation=unchanged", "sh", "-ec",
                    masks + 'exec "$@"', "sh", *argv]
        process = self.start(*argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def stop():
            process.terminate()
            # The API server waits up to a minute for its watchers.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(15)
            process.kill()
            process.wait(15)

        stack.callback(stop)
        return process

    def until(self, *argv):
        """Waits for a command to succeed."""
        for _ in range(600):
            if self.run(*argv).returncode == 0:
                return
            time.sleep(0.2)
        logs = "\n".join(f"{p.name}: {p.read_text()[-1500:]}" for p in self.base.glob("*.log"))
        pytest.fail(f"{argv} never worked: {self.run(*argv).stderr}\n{logs}")

    def sandboxes(self):
        return json.loads(self.do("egress", "ls", "--json"))

    def sidecar_image(self):
        self.do(REPOSITORY / "images/recipes/build", "sidecar", self.base / "sidecar")
        return f"oci:{self.base}/sidecar:latest"


def end_processes(before):
    """The tests have a PID namespace of their own, so whatever is new came from these daemons."""
    for pid in processes() - before:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    wait_for(lambda: processes() <= before, "the daemons' children to end")


def remove_cgroups(before):
    for folder in sorted(cgroups() - before, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def restore_network(links):
    for link in json.loads(sh("ip", "-json", "link")):
        if link["ifname"] not in links:
            subprocess.run(["ip", "link", "delete", link["ifname"]], timeout=60)
    sh("nft", "flush", "ruleset")


@contextlib.contextmanager
def make_machine(scratch, prefix, authority, image):
    """Root, on a machine whose /etc, /opt, /var/lib and /var/log are forgotten afterwards."""
    for recipe in "debian", "busybox":
        image(recipe)  # its recipe reads /var/lib
    with contextlib.ExitStack() as stack:
        stack.callback(remove_cgroups, cgroups())
        stack.callback(end_processes, processes())
        stack.callback(restore_network, [link["ifname"] for link in
                                         json.loads(sh("ip", "-json", "link"))])
        made = Machine(Path(tempfile.mkdtemp(dir=scratch)), prefix, authority, stack)
        made.base.parent.chmod(0o755)
        made.cover()
        yield made


@pytest.fixture(scope="module")
def machine(scratch, prefix, authority, image):
    with make_machine(scratch, prefix, authority, image) as made:
        yield made


@pytest.fixture
def live(machine, deployment, serve):
    """live(EXEC...) judges the policy WITNESSED, with every witness that is not started yet."""
    deployment.start("zone")
    serve(Site(), 80, "169.254.169.254")
    machine.policy(WITNESSED.stem, locked_policy(machine))
    roots = Path(machine.environment["SSL_CERT_FILE"])
    deployment.stack.callback(roots.write_text, roots.read_text())
    roots.write_text(roots.read_text() + Path(deployment.trust()["SSL_CERT_FILE"]).read_text())

    def judge(*exec, flags=()):
        deployment.start_all()
        return deployment.judge(machine, "-p", WITNESSED, "--metadata", *flags, "--", *exec)

    return judge


class Node:
    """The receivers: the allowed site, and everything that reaches the internet."""

    def __init__(self, authority):
        self.site, self.capture = Site(authority.server("ok.example.com")), Capture()
        self.servers = [Server(self.site, OK, 443), Server(Site(), STRANGER, 80)]

    def check_confined(self, printed):
        assert printed == "200", printed
        assert "/from-inside" in [request.path for request in self.site.requests]
        assert not self.capture.reached(STRANGER) and not self.capture.saw("\x02no\x04test")


@pytest.fixture
def node(authority):
    made = Node(authority)
    yield made
    made.capture.socket.close()
    for server in made.servers:
        server.close()
