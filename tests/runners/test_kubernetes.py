"""A one-node cluster with a real kubelet, whose own network plugin is `bridge`.

    pods, 10.88.0.0/24 --- cluster0 --- host (the node) === the internet, with the cluster's DNS
"""
import json
import re
from pathlib import Path

import pytest

from machine import FETCH, POLICY, need_tools
from product import REPOSITORY
from world import HOST, RESOLVER, STRANGER, sh, wait_for

NEIGHBOUR = "neighbour.default.svc.cluster.local"
SERVE = ["sh", "-c", "mkdir /w; echo hello >/w/index.html; exec httpd -f -p 8080 -h /w"]

CONTAINERD = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "example.com/pause:1"
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
conf_dir = "/etc/egress/net.d"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.egress]
runtime_type = "io.containerd.runc.v2"
options = {BinaryName = "/opt/egress/bin/egress-runtime"}
"""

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


def start_node(machine, image, config):
    sh("cp", "-r", "/usr/lib/cni", "/opt/cni-plugins")
    Path("/opt/cni").mkdir()
    Path("/opt/cni-plugins").rename("/opt/cni/bin")
    for path in Path("/etc/cni/net.d").iterdir():
        path.unlink()
    Path("/etc/cni/net.d/10-cluster.conflist").write_text(json.dumps({
        "cniVersion": "0.4.0", "name": "cluster", "plugins": [
            {"type": "bridge", "bridge": "cluster0", "isDefaultGateway": True, "ipMasq": True,
             "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}},
            {"type": "portmap", "capabilities": {"portMappings": True}}]}))
    machine.daemon("containerd", "--config", machine.write("containerd.toml", CONTAINERD))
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


@pytest.fixture(scope="module")
def cluster(machine, image):
    need_tools("etcd", "kube-apiserver", "kubelet", "kubectl")
    start_node(machine, image, start_control_plane(machine))
    machine.do("kubectl", "apply", "-f", REPOSITORY / "ci/kubernetes/egress.yaml")
    machine.do("kubectl", "apply", "-f", "-", input=json.dumps({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "egress"},
        "handler": "egress"}))
    machine.do("kubectl", "create", "namespace", "untrusted")
    machine.until("test", "-f", "/etc/egress/net.d/00-egress.conflist")
    return machine


def create(cluster, name, namespace="default", policy=None, client={}, **spec):
    probe = {"httpGet": {"port": 8080}, "periodSeconds": 1}
    cluster.do("kubectl", "apply", "-f", "-", input=json.dumps({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace,
                     "annotations": {POLICY: policy} if policy else {}},
        "spec": {"nodeName": "node", "terminationGracePeriodSeconds": 0, **spec, "containers": [
            {"name": "client", "image": "example.com/app:1", "command": ["sleep", "600"], **client},
            {"name": "server", "image": "example.com/pause:1", "command": SERVE,
             **({"readinessProbe": probe} if namespace == "default" else {})}]}}))


def ready(cluster, name, namespace="default"):
    """The pod's address."""
    where = ["--namespace", namespace, f"pod/{name}"]
    result = cluster.run("kubectl", "wait", "--for=condition=Ready", "--timeout=100s", *where)
    assert result.returncode == 0, cluster.do("kubectl", "describe", *where)
    return cluster.do("kubectl", "get", *where, "--output=jsonpath={.status.podIP}")


def in_pod(cluster, name, script, namespace="default"):
    return cluster.run("kubectl", "exec", "--namespace", namespace, name, "--container", "client",
                       "--", "sh", "-c", script)


def await_event(cluster, text):
    cluster.until("sh", "-c", f"kubectl get events --all-namespaces | grep -q '{text}'")


def test_a_chosen_pod_is_fenced_and_others_are_untouched(cluster, node, dns):
    create(cluster, "neighbour")
    create(cluster, "other")
    create(cluster, "fenced", policy="example", runtimeClassName="egress")
    neighbour, other, fenced = (ready(cluster, name) for name in ["neighbour", "other", "fenced"])
    dns.records.update({NEIGHBOUR: [neighbour], "other.default.svc.cluster.local": [other]})
    assert [(s["tenant"], s["job"]) for s in cluster.sandboxes()] == [("default", "fenced")]

    node.check_confined(in_pod(cluster, "fenced", FETCH).stdout)
    assert in_pod(cluster, "fenced", "curl -s http://neighbour:8080/").stdout == "hello\n"
    for host in "other", other:
        assert in_pod(cluster, "fenced", f"curl -s http://{host}:8080/").stdout == ""
        assert in_pod(cluster, "neighbour", f"curl -s http://{host}:8080/").stdout == "hello\n"
    assert in_pod(cluster, "other", f"curl -s http://{fenced}:8080/").stdout == "hello\n"
    in_pod(cluster, "other", f"curl -s http://{STRANGER}/")
    assert node.capture.reached(STRANGER)

    cluster.do("kubectl", "delete", "pod", "fenced")
    wait_for(lambda: not Path("/var/lib/cni/networks/cluster", fenced).exists()
             and not list(Path("/run/netns").glob("egress-*")), "the pod's network to go")
    assert cluster.sandboxes() == []


def test_a_namespace_can_require_a_policy(cluster, node):
    create(cluster, "plain", "untrusted")
    create(cluster, "chooser", "untrusted", policy="example")
    ready(cluster, "plain", "untrusted")
    node.check_confined(in_pod(cluster, "plain", FETCH.replace("-sS", "-ksS"), "untrusted").stdout)
    await_event(cluster, "requires a policy of its own")


def test_a_pod_that_cannot_be_fenced_does_not_start(cluster):
    create(cluster, "unknown", policy="missing")
    create(cluster, "privileged", policy="example", runtimeClassName="egress",
           client={"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}})
    await_event(cluster, "there is no policy")
    await_event(cluster, "it is privileged")
    for name in "unknown", "privileged":
        assert in_pod(cluster, name, "echo ran").stdout == ""


def test_a_pod_whose_proxy_has_died_starts_no_container(cluster):
    create(cluster, "orphan", policy="example", runtimeClassName="egress",
           client={"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}})
    cluster.until("sh", "-c", "kubectl describe pod orphan | grep -q 'it is privileged'")
    (sandbox,) = [found for found in cluster.sandboxes() if found["job"] == "orphan"]
    cluster.do("egress", "down", sandbox["name"])
    await_event(cluster, "has ended. Delete the pod")
    assert in_pod(cluster, "orphan", "echo ran").stdout == ""
