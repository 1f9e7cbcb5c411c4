"""Plain OCI runtimes, through the wrapper and through the hook."""
import json
import shutil
import socket
from pathlib import Path

import pytest

from machine import FETCH, POLICY
from world import STRANGER, wait_for

LOG = Path("/var/log/egress.jsonl")
LOGGING = f"--egress-up=--log={LOG}"


@pytest.fixture
def bundle(machine, image):
    """Gives a bundle that umoci made, once `change` has seen its configuration."""
    folder = machine.folder / "bundle"
    shutil.rmtree(folder, ignore_errors=True)
    machine.do("umoci", "unpack", "--image", image("debian").removeprefix("oci:"), folder)

    def make(script=FETCH, change=lambda config: None, hook=False):
        config = json.loads((folder / "config.json").read_text())
        config["process"].update(args=["sh", "-c", script], terminal=False)
        config["annotations"] = {POLICY: "read", "egress-canary/tenant": "acme"}
        if hook:
            path = str(machine.bin / "egress-hook")
            trust = [f"SSL_CERT_FILE={machine.environment['SSL_CERT_FILE']}"]
            config["hooks"] = {
                "createRuntime": [{"path": path, "args": ["egress-hook", "start", LOGGING],
                                   "env": trust}],
                "poststop": [{"path": path, "args": ["egress-hook", "stop"]}]}
            config["process"]["env"].append("CURL_CA_BUNDLE=/dev/.egress/ca-bundle.pem")
        change(config)
        (folder / "config.json").write_text(json.dumps(config))
        return folder

    yield make
    wait_for(lambda: machine.sandboxes() == [], "every sandbox to be down")


def start(machine, runtime, folder, hook):
    wrapper = [runtime] if hook else ["egress-runtime", "--egress-runtime", runtime, LOGGING]
    options = ["--network=host", "--ignore-cgroups"] if runtime == "runsc" else []
    return machine.run(*wrapper, *options, "run", "--bundle", folder, "box")


@pytest.mark.parametrize("runtime, hook", [
    ("runc", False), ("crun", False), ("runsc", False), ("runc", True), ("crun", True)])
def test_the_allowed_host_is_reached_and_the_stranger_is_not(machine, node, bundle, runtime, hook):
    result = start(machine, runtime, bundle(hook=hook), hook)
    assert result.returncode == 0, result.stderr
    node.check_confined(result.stdout)


def test_the_same_bundle_runs_twice_and_its_tenant_is_logged(machine, node, bundle):
    folder = bundle()
    for _ in range(2):
        node.check_confined(start(machine, "runc", folder, False).stdout)
    records = [json.loads(line) for line in LOG.read_text().splitlines()]
    assert {(record["sandbox"], record["tenant"]) for record in records} == {("box", "acme")}


def test_with_no_annotation_everything_is_denied(machine, node, bundle):
    result = start(machine, "runc", bundle(change=lambda config: config.pop("annotations")), False)
    assert result.returncode == 6 and node.site.requests == []


def without(kind):
    def change(config):
        namespaces = config["linux"]["namespaces"]
        namespaces[:] = [entry for entry in namespaces if entry["type"] != kind]
    return change


def joining(kind, path):
    return lambda config: next(entry for entry in config["linux"]["namespaces"]
                               if entry["type"] == kind).update(path=path)


def mounting(source, *options):
    return lambda config: config["mounts"].append(
        {"destination": "/mnt", "source": source, "options": ["rbind", *options]})


def choosing(name):
    return lambda config: config["annotations"].update({POLICY: name})


REFUSED = {
    "host-network": (without("network"), "the host's network"),
    "host-network-by-path": (joining("network", "/proc/1/ns/net"), "network"),
    "second-link": (joining("network", "/run/netns/internet"), "another link, eth0"),
    "host-pids": (without("pid"), "the host's PID namespace"),
    "host-pids-by-path": (joining("pid", "/proc/1/ns/pid"), "the host's PID namespace"),
    "privileged": (lambda config: config["process"]["capabilities"]["bounding"].append(
        "CAP_SYS_ADMIN"), "it is privileged"),
    "controls": (mounting("/run", "ro"), "the controls of every sandbox"),
    "policies": (mounting("/etc/egress"), "could change the policies"),
    "processes": (mounting("/proc", "ro"), "the host's processes"),
    "secret": (mounting("/opt/keys", "ro"), "a credential's secret, /opt/keys/token"),
    "secret-by-link": (mounting("/opt/vault/token", "ro"), "a credential's secret"),
    "secret-in-a-layer": (lambda config: config["mounts"].append(
        {"destination": "/mnt", "type": "overlay", "source": "overlay",
         "options": ["lowerdir=/opt/vault:/usr"]}), "a credential's secret"),
    "log": (mounting("/var/log", "ro"), "the audit log, /var/log/egress.jsonl"),
    "socket": (mounting("/opt/agent", "ro"), "the host's socket /opt/agent/socket"),
    "unknown-policy": (choosing("other"), 'there is no policy "other"'),
    "policy-by-path": (choosing("../policies/read"), "cannot name a policy"),
    "faulty-policy": (choosing("faulty"), "faulty.yaml:1:9")}


@pytest.fixture(scope="module")
def host_files(machine):
    """A socket, and the secret of a policy that no container here chooses."""
    for name in "keys", "vault", "agent", "harmless":
        Path("/opt", name).mkdir()
    Path("/opt/vault/token").write_text("a-secret")
    Path("/opt/keys/token").symlink_to("/opt/vault/token")
    machine.policy("keyed", """allow: [{host: ok.example.com, access: write,
        credential: {file: /opt/keys/token}}]""")
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind("/opt/agent/socket")
        yield


@pytest.mark.usefixtures("host_files")
@pytest.mark.parametrize("hook", [False, True], ids=["wrapper", "hook"])
@pytest.mark.parametrize("name", REFUSED)
def test_a_container_that_would_defeat_the_fence_never_starts(machine, node, bundle, name, hook):
    change, cause = REFUSED[name]
    machine.policy("faulty", "allow: [a..test]")
    folder = bundle(f"echo ran; curl http://{STRANGER}/", change, hook)
    result = start(machine, "runc", folder, hook)
    assert result.returncode == 1 and cause in result.stderr.replace('\\"', '"'), result.stderr
    assert result.stdout == "" and not node.capture.reached(STRANGER)


@pytest.mark.usefixtures("host_files")
@pytest.mark.parametrize("mount", [["/etc/egress", "ro"], ["/opt/harmless"], ["/opt/agent/socket"]],
                         ids=["policies-read-only", "beside-a-secret", "socket-by-name"])
def test_what_may_be_mounted(machine, node, bundle, mount):
    node.check_confined(start(machine, "runc", bundle(change=mounting(*mount)), False).stdout)


def test_an_exec_trusts_the_authority_that_a_reload_brought(machine, node, bundle):
    folder = bundle("sleep 60", lambda config: config.pop("annotations"))
    machine.do("sh", "-c", f"egress-runtime run -d -b '{folder}' box >/dev/null 2>&1 </dev/null")
    try:
        machine.do("egress", "reload", "box", "-p", "/etc/egress/policies/read.yaml")
        process = machine.write("process.json", json.dumps(
            {"args": ["sh", "-c", FETCH], "cwd": "/", "user": {"uid": 0, "gid": 0}}))
        node.check_confined(machine.do("egress-runtime", "exec", "--process", process, "box"))
    finally:
        machine.do("egress-runtime", "delete", "--force", "box")


def test_a_link_that_is_added_after_create_stops_the_start(machine, node, bundle):
    folder = bundle(FETCH + "; sleep 60")
    machine.do("sh", "-c", f"egress-runtime create -b '{folder}' box >/dev/null 2>&1 </dev/null")
    try:
        (sandbox,) = machine.sandboxes()
        machine.do("ip", "link", "add", "stray", "type", "veth", "peer", "name", "eth1", "netns",
                   sandbox["netns"])
        result = machine.run("egress-runtime", "start", "box")
        assert result.returncode == 1 and "another link, eth1" in result.stderr
        machine.do("ip", "link", "delete", "stray")
        assert node.site.requests == []
        machine.do("egress-runtime", "start", "box")
        wait_for(lambda: node.site.requests, "the container's request")
        result = machine.run("egress-runtime", "exec", "--cap", "CAP_SYS_ADMIN", "box", "true")
        assert result.returncode == 1 and "it is privileged" in result.stderr
        machine.do("egress-runtime", "exec", "--cap", "CAP_KILL", "box", "true")
    finally:
        machine.do("egress-runtime", "delete", "--force", "box")


def test_a_command_line_that_is_not_understood_starts_nothing(machine, bundle):
    result = machine.run("egress-runtime", "--new-flag", "value", "run", "-b", bundle(), "box")
    assert result.returncode == 1 and "--NAME=VALUE" in result.stderr
