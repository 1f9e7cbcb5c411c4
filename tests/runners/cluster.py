"""A one-node cluster with a real kubelet, whose own network plugin is `bridge`.

    pods, 10.88.0.0/24 --- cluster0 --- host (the node) === the internet, with the cluster's DNS
"""
import contextlib
import json
import re
from pathlib import Path

import pytest
import yaml

from machine import POLICY, need_tools
from pages import block
from product import REPOSITORY
from world import HOST, RESOLVER, sh

MANIFEST = REPOSITORY / "ci/kubernetes/egress.yaml"
CONTAINERD_2 = REPOSITORY / "build/containerd2/usr/bin"
NETWORKS, PLUGINS = Path("/etc/cni/net.d"), Path("/opt/cni/bin")
OURS, THEIRS = NETWORKS / "00-egress.conflist", NETWORKS / "10-cluster.conflist"
NETWORK = {"cniVersion": "0.4.0", "name": "cluster", "plugins": [
    {"type": "bridge", "bridge": "cluster0", "isDefaultGateway": True, "ipMasq": True,
     "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}},
    {"type": "portmap", "capabilities": {"portMappings": True}}]}

EXAMPLE = yaml.safe_load(block("runners/kubernetes.md: apiVersion").text)["spec"]
GUARD = {**EXAMPLE["initContainers"][0], "imagePullPolicy": "IfNotPresent"}
FENCED = {"initContainers": [GUARD], "securityContext": EXAMPLE["securityContext"]}
SERVE = ["sh", "-c", "mkdir /w; echo hello >/w/index.html; exec httpd -f -p 8080 -h /w"]

# By containerd's major version: the table of its CRI settings, and what this machine needs.
TABLES = {1: 'plugins."io.containerd.grpc.v1.cri"', 2: 'plugins."io.containerd.cri.v1.runtime"'}
SETTINGS = {1: f"""version = 2
[{TABLES[1]}]
sandbox_image = "example.com/pause:1"
""", 2: f"""version = 3
[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "example.com/pause:1"
[{TABLES[2]}]
"""}

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "cgroupsPerQOS": False, "enforceNodeAllocatable": [], "oomScoreAdj": 0, "failSwapOn": False,
    "failCgroupV1": False, "cgroupDriver": "cgroupfs", "clusterDNS": [RESOLVER],
    "clusterDomain": "cluster.local", "makeIPTablesUtilChains": False, "syncFrequency": "2s",
    "localStorageCapacityIsolation": False, "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100, "authorization": {"mode": "AlwaysAllow"},
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}}}


def start_control_plane(machine):
    machine.do("openssl", "genrsa", "-out", "accounts.key")
    machine.write("tokens.csv", 'secret,admin,1,"system:masters"\n')
    config = machine.write("kubeconfig", json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:6443",
                                               "insecure-skip-tls-verify": True}}],
        "users": [{"name": "c", "user": {"token": "secret"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}]}))
    machine.environment["KUBECONFIG"] = str(config)
    machine.daemon("etcd", "--data-dir=etcd", "--unsafe-no-fsync")
    machine.daemon("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certs",
                   "--token-auth-file=tokens.csv", "--service-account-key-file=accounts.key",
                   "--service-account-signing-key-file=accounts.key", "--allow-privileged",
                   "--service-account-issuer=test", "--service-cluster-ip-range=10.96.0.0/24",
                   "--disable-admission-plugins=ServiceAccount", "--shutdown-delay-duration=0s",
                   "--kubelet-preferred-address-types=InternalIP")
    machine.until("kubectl", "get", "--raw=/readyz")
    common = [f"--kubeconfig={config}", "--leader-elect=false", "--secure-port=0"]
    machine.daemon("kube-controller-manager", *common, "--controllers=daemonset")
    machine.daemon("kube-scheduler", *common)
    return config


def start_containerd(machine, version, *tables):
    """With the named tables as the docs show them. It replaces one that is running."""
    machine.containerd.close()
    text = SETTINGS[version] + f"""restrict_oom_score_adj = true
[{TABLES[version]}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
""" + "".join(block(f"runners/kubernetes.md: [{TABLES[version]}.{table}").text for table in tables)
    machine.daemon("containerd", "--config", machine.write("containerd.toml", text),
                   stack=machine.containerd)
    machine.until("ctr", "version")


def start_node(machine, image, config, version):
    PLUGINS.parent.mkdir()
    sh("cp", "-r", "/usr/lib/cni", PLUGINS)
    for path in NETWORKS.iterdir():
        path.unlink()
    THEIRS.write_text(json.dumps(NETWORK))
    machine.containerd = machine.stack.enter_context(contextlib.ExitStack())
    start_containerd(machine, version, "containerd")
    machine.do("sh", "-ec", f"""skopeo copy {image("busybox")} oci:pause:1
        umoci config --image pause:1 --config.entrypoint sleep --config.cmd infinity""")
    for source, name in [("oci:pause:1", "example.com/pause:1"),
                         (image("debian"), "example.com/app:1"),
                         (machine.sidecar_image(), "docker.io/library/egress:latest")]:
        archive = re.sub(r"\W", "-", name)
        machine.do("skopeo", "copy", source, f"docker-archive:{archive}:{name}")
        machine.until("ctr", "--namespace", "k8s.io", "image", "import", archive)
    machine.stack.callback(stop_pods, machine)
    machine.daemon("kubelet", f"--kubeconfig={config}", "--hostname-override=node",
                   f"--node-ip={HOST}", "--config",
                   machine.write("kubelet.json", json.dumps(KUBELET)))


def stop_pods(machine):
    machine.run("sh", "-c", """ctr -n k8s.io task ls -q | xargs -r ctr -n k8s.io task rm --force
        egress ls | awk 'NR > 1 { print $1 }' | xargs -r -n 1 egress down""")


def start_cluster(machine, image, version):
    """The manifest is applied as it is shipped, and containerd reads the usual folder."""
    need_tools("etcd", "kube-apiserver", "kubelet", "kubectl")
    if version == 2:
        if not CONTAINERD_2.exists():
            pytest.skip("containerd 2: scripts/setup unpacks it on Debian")
        machine.environment["PATH"] = f"{CONTAINERD_2}:{machine.environment['PATH']}"
    assert re.search(rf" v?{version}\.\d+\.", machine.do("containerd", "--version"))
    machine.version = version
    start_node(machine, image, start_control_plane(machine), version)
    machine.do("kubectl", "apply", "-f", MANIFEST)
    machine.do("kubectl", "apply", "-f", "-", input=json.dumps({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "egress"},
        "handler": "egress"}))
    machine.do("kubectl", "create", "namespace", "untrusted")
    await_daemon_set(machine, ready=True)


def await_daemon_set(cluster, ready, says=""):
    cluster.until("sh", "-c", f"""set -e
        kubectl wait -n egress-system pod -l app=egress --for=condition=Ready={ready} --timeout=0
        kubectl logs -n egress-system daemonset/egress | tail -n 1 | grep -F '{says}'""")


def pod(name, namespace="default", policy=None, client={}, **spec):
    probe = {"httpGet": {"port": 8080}, "periodSeconds": 1}
    containers = [
        {"name": "client", "image": "example.com/app:1", "command": ["sleep", "600"], **client},
        {"name": "server", "image": "example.com/pause:1", "command": SERVE,
         **({"readinessProbe": probe} if namespace == "default" else {})}]
    return {
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace,
                     "annotations": {POLICY: policy} if policy else {}},
        "spec": {"nodeName": "node", "terminationGracePeriodSeconds": 0, "containers": containers,
                 **(FENCED if policy or namespace == "untrusted" else {}), **spec}}


def create(cluster, *arguments, **options):
    cluster.do("kubectl", "create", "-f", "-", input=json.dumps(pod(*arguments, **options)))


def refusal(cluster, *arguments, **options):
    """What the API server would say against the pod, or nothing."""
    result = cluster.run("kubectl", "create", "--dry-run=server", "-f", "-",
                         input=json.dumps(pod(*arguments, **options)))
    return result.stderr if result.returncode else ""


def ready(cluster, name, namespace="default"):
    """The pod's address."""
    where = ["--namespace", namespace, f"pod/{name}"]
    result = cluster.run("kubectl", "wait", "--for=condition=Ready", "--timeout=100s", *where)
    assert result.returncode == 0, cluster.do("kubectl", "describe", *where)
    return cluster.do("kubectl", "get", *where, "--output=jsonpath={.status.podIP}")


def in_pod(cluster, name, script, namespace="default"):
    return cluster.run("kubectl", "exec", "--namespace", namespace, name, "--container", "client",
                       "--", "sh", "-c", script)


def await_event(cluster, name, text):
    cluster.until("sh", "-c", "kubectl get events --all-namespaces "
                  f"--field-selector involvedObject.name={name} | grep -q '{text}'")
