"""containerd with the CNI plugin and with the wrapper, and the plugin's side of the protocol."""
import json
import os
import signal
from pathlib import Path

import pytest

from machine import FETCH, POLICY
from world import sh, wait_for

ALONE = {"cniVersion": "1.0.0", "name": "fenced", "type": "egress-canary-cni", "policy": "tunnel"}
BRIDGE = {"cniVersion": "0.4.0", "name": "cluster", "type": "bridge", "bridge": "cluster0",
          "isGateway": True, "ipam": {"type": "host-local", "subnet": "10.88.7.0/24"}}


@pytest.fixture(scope="module")
def containerd(machine, image):
    machine.policy("tunnel", "allow: [ok.example.com]")
    Path("/opt/cni").mkdir()
    Path("/opt/cni/bin").symlink_to(machine.bin)
    for path in Path("/etc/cni/net.d").iterdir():
        path.unlink()
    Path("/etc/cni/net.d/fenced.conf").write_text(json.dumps(ALONE))
    machine.daemon("containerd", "--config", machine.write("containerd.toml", "version = 2"))
    machine.do("skopeo", "copy", image("debian"), "docker-archive:app.tar:example.com/app:1")
    machine.until("ctr", "image", "import", "app.tar")
    return machine


def test_the_cni_plugin_fences_a_container(containerd, node, authority):
    mounts = [f"type=bind,src={source},dst={destination},options=rbind:ro" for source, destination
              in [(authority.certificate, "/ca.pem"), ("/etc/resolv.conf", "/etc/resolv.conf")]]
    node.check_confined(containerd.do(
        "ctr", "run", "--rm", "--cni", "--mount", mounts[0], "--mount", mounts[1],
        "--env", "CURL_CA_BUNDLE=/ca.pem", "example.com/app:1", "box", "sh", "-c", FETCH))
    assert containerd.sandboxes() == []


def test_the_wrapper_fences_a_container(containerd, node):
    node.check_confined(containerd.do(
        "ctr", "run", "--rm", "--runc-binary", containerd.bin / "egress-runtime",
        "--annotation", f"{POLICY}=read", "example.com/app:1", "box", "sh", "-c", FETCH))
    assert containerd.sandboxes() == []


@pytest.fixture
def cni(containerd):
    def call(command, config=ALONE, **env):
        result = containerd.run("egress-canary-cni", input=json.dumps(config), env={
            "CNI_COMMAND": command, "CNI_CONTAINERID": "one", "CNI_NETNS": "/run/netns/pod",
            "CNI_IFNAME": "eth0", "CNI_PATH": "/usr/lib/cni", **env})
        return result.returncode, json.loads(result.stdout or "{}")

    sh("ip", "netns", "add", "pod")
    yield call
    sh("ip", "netns", "delete", "pod")
    assert containerd.sandboxes() == [] and not os.path.exists("/run/netns/egress-one")


def test_add_check_and_del(containerd, cni):
    assert "1.0.0" in cni("VERSION")[1]["supportedVersions"]
    status, result = cni("ADD")
    assert status == 0 and result["ips"][0]["address"] in sh("ip", "-n", "pod", "address")
    assert cni("CHECK", {**ALONE, "prevResult": result}) == (0, {})
    os.kill(containerd.sandboxes()[0]["pid"], signal.SIGKILL)
    wait_for(lambda: "is not up" in cni("CHECK")[1].get("msg", ""), "CHECK to fail")
    assert cni("DEL", CNI_NETNS="") == cni("DEL", CNI_NETNS="") == (0, {})


@pytest.mark.parametrize("uid", [0, 1000])
def test_the_guard_passes_only_behind_the_fence_alone(containerd, cni, uid):
    def guard():
        result = containerd.run("nsenter", "--net=/run/netns/pod", f"--setuid={uid}",
                                "egress-guard", "pod")
        assert result.returncode == bool(result.stderr)
        return result.stderr

    assert "no link to a fence" in guard()
    assert cni("ADD")[0] == 0 and guard() == ""
    sh("ip", "-n", "pod", "link", "add", "net1", "type", "bridge")
    assert "its link net1 is not the fence's" in guard()
    assert cni("DEL") == (0, {})


@pytest.mark.parametrize("change, env, code, cause", [
    ({"polcy": "tunnel"}, {}, 7, 'unknown key "polcy"'),
    ({"flags": "--log=x"}, {}, 7, "a list of strings"),
    ({"cniVersion": "0.1.0"}, {}, 1, "Use 1.0.0"),
    ({"prevResult": {}}, {}, 100, "an earlier plugin"),
    ({}, {"CNI_ARGS": "EGRESS_POLICY=missing"}, 100, 'no policy "missing"'),
    ({}, {"CNI_IFNAME": "eth1"}, 100, "only link"),
    ({}, {"CNI_CONTAINERID": "../x"}, 7, "CNI_CONTAINERID"),
    ({}, {"CNI_ARGS": "K8S_POD_NAMESPACE=a;K8S_POD_UID=1"}, 100, "pod's annotations"),
    ({"runtimeConfig": {"io.kubernetes.cri.pod-annotations": {POLICY: "tunnel"}}},
     {"CNI_ARGS": "K8S_POD_NAMESPACE=bound;K8S_POD_UID=1"}, 100, "requires a policy of its own")])
def test_a_faulty_call_gives_no_network(containerd, cni, change, env, code, cause):
    containerd.policy("namespace.bound", "allow: []")
    status, result = cni("ADD", {**ALONE, **change}, **env)
    assert (status, result["code"]) == (1, code) and cause in result["msg"]
    assert "eth0" not in sh("ip", "-n", "pod", "link")


@pytest.mark.parametrize("disabled", [False, True])
def test_the_delegates_versions_and_disable_check_count(containerd, cni, tmp_path, disabled):
    calls, plugin = tmp_path / "calls", tmp_path / "noting"
    plugin.write_text(f'#!/bin/sh\necho $CNI_COMMAND $(jq -r .cniVersion) >>{calls}; echo {{}}')
    plugin.chmod(0o755)
    folder = containerd.write("noted/10.conflist", json.dumps({
        "cniVersion": "0.3.1", "cniVersions": ["9.0.0", "0.4.0"], "disableCheck": disabled,
        "name": "noted", "plugins": [{"type": "noting"}]})).parent
    config = {"cniVersion": "1.0.0", "name": "egress", "type": "egress-canary-cni",
              "delegate": str(folder), "runtimeConfig": {"io.kubernetes.cri.pod-annotations": {}}}
    for command in "ADD", "CHECK", "DEL":
        assert cni(command, config, CNI_PATH=str(tmp_path))[0] == 0
    assert calls.read_text() == "ADD 0.4.0\n" + "CHECK 0.4.0\n" * (not disabled) + "DEL 0.4.0\n"


@pytest.mark.parametrize("annotations", [{}, {POLICY: "tunnel"}], ids=["untouched", "fenced"])
def test_the_delegate_gives_the_address_and_takes_it_back(containerd, cni, annotations):
    folder = containerd.write("cluster/10.conf", json.dumps(BRIDGE)).parent
    config = {"cniVersion": "1.0.0", "name": "egress", "type": "egress-canary-cni",
              "delegate": str(folder),
              "runtimeConfig": {"io.kubernetes.cri.pod-annotations": annotations}}
    pod = {"CNI_ARGS": "IgnoreUnknown=1;K8S_POD_NAMESPACE=a;K8S_POD_NAME=b;K8S_POD_UID=1"}
    status, result = cni("ADD", config, **pod)
    assert status == 0 and result["cniVersion"] == "1.0.0", result
    address = result["ips"][0]["address"].split("/")[0]
    assert result["interfaces"][result["ips"][0]["interface"]]["sandbox"] == "/run/netns/pod"
    assert address in sh("ip", "-n", "pod", "address")
    owners = [(s["tenant"], s["job"]) for s in containerd.sandboxes()]
    assert owners == [("a", "b")] * len(annotations)
    lease = Path("/var/lib/cni/networks/cluster", address)
    assert cni("CHECK", {**config, "prevResult": result}, **pod) == (0, {}) and lease.exists()
    assert cni("DEL", {**config, "prevResult": result}, **pod) == (0, {}) and not lease.exists()
