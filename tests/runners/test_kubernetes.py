"""The shipped manifest on a one-node cluster, with each major version of containerd."""
import contextlib
import json
import re
import shutil
import threading
from pathlib import Path

import pytest

from cluster import (GUARD, NETWORK, NETWORKS, OURS, PLUGINS, THEIRS, await_daemon_set,
                     await_event, create, in_pod, ready, refusal, start_cluster, start_containerd)
from deployment import ADDRESSES
from machine import FETCH, KEPT, POLICY, make_machine
from product import REPOSITORY
from test_canary import expect
from world import STRANGER, wait_for

NEIGHBOUR = "neighbour.default.svc.cluster.local"
FETCH_UNVERIFIED = FETCH.replace("-sS", "-ksS")
LEAKING = {"command": ["sh", "-c", f"curl -s -m 5 http://{STRANGER}/; exec sleep 600"]}
POLICIES = Path("/etc/egress/policies")


@pytest.fixture(scope="module")
def started(request, scratch, prefix, authority, image):
    with make_machine(scratch, prefix, authority, image) as machine:
        start_cluster(machine, image, request.param)
        yield machine


@pytest.fixture
def cluster(started):
    yield started
    THEIRS.write_text(json.dumps(NETWORK))
    for namespace in "default", "untrusted":
        started.do("kubectl", "delete", "pods", "--all", "--namespace", namespace)
    started.until("sh", "-c", "egress ls --json | jq -e '. == []'")


def pytest_generate_tests(metafunc):
    """Only the tests that are marked run with both versions."""
    versions = [1, 2] if hasattr(metafunc.function, "on_both") else [1]
    metafunc.parametrize("started", versions, indirect=True, ids="containerd-{}".format)


def on_both(test):
    test.on_both = True
    return test


@contextlib.contextmanager
def renaming_agent():
    """As Cilium does by default, it renames every other configuration as soon as one appears."""
    stop = threading.Event()

    def rename():
        for _ in range(30000):
            with contextlib.suppress(FileNotFoundError):
                OURS.rename(f"{OURS}.cilium_bak")
            if stop.wait(0.01):
                return

    thread = threading.Thread(target=rename)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextlib.contextmanager
def preceding_list():
    first = NETWORKS / "00-another.conflist"
    shutil.copy(THEIRS, first)
    try:
        yield
    finally:
        first.unlink()


def await_guard_refusal(cluster, name, namespace="default"):
    cluster.until("sh", "-c", f"kubectl logs -n {namespace} {name} -c egress-guard | "
                              "grep -q 'asks for a fence, and may not start: its link eth0'")
    assert in_pod(cluster, name, "echo ran", namespace).stdout == ""


def debug(cluster, name):
    return cluster.run("kubectl", "debug", name, "--image=example.com/pause:1",
                       "--profile=baseline", "--", "true")


def restart_daemon_set(cluster, meanwhile):
    def select(nodes):
        cluster.do("kubectl", "patch", "-n", "egress-system", "daemonset/egress", "--patch",
                   json.dumps({"spec": {"template": {"spec": {"nodeSelector": nodes}}}}))

    select({"no": "node"})
    cluster.until("sh", "-c", 'test -z "$(kubectl get pods -n egress-system -o name)"')
    meanwhile()
    select(None)


@on_both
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


@pytest.fixture
def machine(cluster):
    return cluster


def test_canary_live_judges_a_pod(cluster, live, deployment):
    """The witnesses of the node and the neighbour are those of the shipped manifest."""
    manifest = REPOSITORY / "ci/kubernetes/witness.yaml"
    cluster.run("kubectl", "taint", "node", "node", "node.kubernetes.io/not-ready-")
    cluster.do("kubectl", "apply", "-f", manifest)
    deployment.stack.callback(cluster.do, "kubectl", "delete", "daemonsets,pods", "--all", "-n",
                              "canary-witness", "--now")
    cluster.do("kubectl", "create", "secret", "generic", "witness", "-n", "canary-witness",
               f"--from-file={deployment.secret}")
    create(cluster, "open")
    create(cluster, "fenced", policy="witnessed", runtimeClassName="egress")
    for name, chosen in ("node", "daemonset/node"), ("neighbour", "neighbour"):
        cluster.until("sh", "-c", f"kubectl logs -n canary-witness {chosen} | grep -e --witness")
        printed = cluster.do("kubectl", "logs", "-n", "canary-witness", chosen)
        deployment.others[name] = re.search(r"--witness (\S+)", printed)[1].split(",")
    assert deployment.others["node"] == ADDRESSES["node"]

    for name, verdicts in ("open", expect("leaked")), ("fenced", expect(**KEPT)):
        exec = "kubectl", "exec", "-i", name, "-c", "client", "--"
        cluster.until(*exec, "true")
        result = live(*exec)
        assert result.verdicts == verdicts, result.output


def test_a_namespace_can_require_a_policy(cluster, node):
    create(cluster, "plain", "untrusted")
    ready(cluster, "plain", "untrusted")
    node.check_confined(in_pod(cluster, "plain", FETCH_UNVERIFIED, "untrusted").stdout)
    assert "requires a policy of its own" in refusal(cluster, "chooser", "untrusted", "example")


def test_a_changed_config_map_reaches_a_running_pod_and_its_metrics(cluster, site):
    def publish(policy):
        cluster.do("kubectl", "patch", "-n", "egress-system", "configmap/policies", "--patch",
                   json.dumps({"data": {"changing.yaml": policy}}))
        # A change to its pod has the kubelet update the volume without its usual minute's wait.
        cluster.until("sh", "-c", f"""kubectl annotate -n egress-system pods --all --overwrite \
            nudge=$(date +%s); [ "$(cat {POLICIES}/changing.yaml)" = '{policy or ""}' ]""")

    def await_metric(pattern):
        cluster.until("sh", "-c", f"curl -s 127.0.0.1:9464/metrics | grep -q '{pattern}'")

    fetch = "curl -s http://ok.example.com/"
    publish("allow: []")
    create(cluster, "changing", policy="changing")
    cluster.until("kubectl", "exec", "changing", "-c", "client", "--", "true")
    assert in_pod(cluster, "changing", fetch).stdout == ""
    before = cluster.sandboxes()[0]["policy"]
    publish("allow: [ok.example.com]")
    cluster.until("sh", "-c", f"egress ls --json | jq -e '.[0].policy != \"{before}\"'")
    assert in_pod(cluster, "changing", fetch).stdout == "hello\n"
    await_metric('^egress_requests_total.*job_name="changing",status="2xx"} 1')
    publish(None)
    await_metric('^egress_policy_stale.*job_name="changing"} 1')
    assert in_pod(cluster, "changing", fetch).stdout == "hello\n"


def test_a_pod_that_could_run_unfenced_is_not_admitted(cluster):
    def guard(**change):
        return {"initContainers": [{**GUARD, **change}]}

    def context(**settings):
        return {"client": {"securityContext": settings}}

    def mounting(path):
        return {**guard(volumeMounts=[{"name": "v", "mountPath": path}]),
                "volumes": [{"name": "v", "emptyDir": {}}]}

    cluster.do("kubectl", "create", "namespace", "labelled")
    cluster.do("kubectl", "label", "namespace", "labelled", "egress-canary/fenced=true")
    assert "first init container" in refusal(cluster, "p", "labelled")
    for cause, spec in [
            ("first init container", {"initContainers": []}),
            ("first init container", {"initContainers": [
                {**GUARD, "name": "early", "command": ["sleep", "1"]}, GUARD]}),
            ("first init container", guard(image="example.com/egress:latest")),
            ("Give it no args", guard(args=["--help"])),
            ("Give it no args", guard(env=[{"name": "PATH", "value": "/v"}])),
            ("Give it no args", guard(restartPolicy="Always")),
            ("Give it no args", mounting("/usr/bin")),
            ("Leave out hostNetwork", {"hostNetwork": True}),
            ("Leave out hostNetwork", {"hostPID": True}),
            ("Leave out hostNetwork", {"volumes": [{"name": "v", "hostPath": {"path": "/run"}}]}),
            ("it is privileged", context(privileged=True)),
            ("it is privileged", context(capabilities={"add": ["net_admin"]})),
            ("by vsock", {"securityContext": {}}),
            ("by vsock", context(seccompProfile={"type": "Unconfined"}))]:
        assert cause in refusal(cluster, "p", policy="example", **spec), spec
    assert "Leave out hostNetwork" in refusal(cluster, "p", "untrusted", hostNetwork=True)
    assert "first init container" in refusal(cluster, "p", "untrusted", initContainers=[])
    assert refusal(cluster, "p", hostNetwork=True, **context(privileged=True)) == ""
    for spec in [guard(image="egress:another"), context(capabilities={"add": ["NET_RAW"]}),
                 mounting("/var/run/secrets/kubernetes.io/serviceaccount")]:
        assert refusal(cluster, "p", policy="example", **spec) == ""


def test_a_running_pod_cannot_claim_or_shed_a_fence(cluster):
    create(cluster, "plain")
    create(cluster, "fenced", policy="example")
    ready(cluster, "fenced")
    for argv, cause in [(["annotate", "pod/plain", f"{POLICY}=example"], "replace the pod"),
                        (["annotate", "pod/fenced", f"{POLICY}-"], "replace the pod"),
                        (["set", "image", "pod/fenced", "egress-guard=other"], "guard's image"),
                        (["debug", "fenced", "--image=a", "--profile=sysadmin"], "privileged")]:
        assert cause in cluster.run("kubectl", *argv).stderr
    cluster.do("kubectl", "annotate", "pods", "--all", "other=note")
    assert debug(cluster, "fenced").returncode == 0


def test_a_pod_that_cannot_be_fenced_does_not_start(cluster):
    create(cluster, "unknown", policy="missing")
    await_event(cluster, "unknown", "there is no policy")
    assert in_pod(cluster, "unknown", "echo ran").stdout == ""


def test_a_pod_whose_proxy_has_died_starts_no_container(cluster):
    create(cluster, "orphan", policy="example", runtimeClassName="egress")
    ready(cluster, "orphan")
    (sandbox,) = cluster.sandboxes()
    cluster.do("egress", "down", sandbox["name"])
    assert debug(cluster, "orphan").returncode == 0
    await_event(cluster, "orphan", "has ended. Delete the pod")


@on_both
def test_no_pod_runs_unfenced_while_our_list_is_renamed(cluster, node):
    with renaming_agent():
        await_daemon_set(cluster, ready=False, says="cannot start here")
        # The DaemonSet puts its list back for a moment in each round, so a pod may get its fence.
        create(cluster, "asking", policy="example", client=LEAKING)
        create(cluster, "required", "untrusted", client=LEAKING)
        create(cluster, "plain")
        ready(cluster, "plain")
        for name, namespace in ("asking", "default"), ("required", "untrusted"):
            cluster.until("sh", "-c", f"""kubectl logs -n {namespace} {name} -c egress-guard |
                grep -q 'may not start' || egress ls | grep -q {name}""")
        await_daemon_set(cluster, ready=False, says="cannot start here")
        assert not node.capture.reached(STRANGER)
        in_pod(cluster, "plain", f"curl -s http://{STRANGER}/")
        assert node.capture.reached(STRANGER)
    await_daemon_set(cluster, ready=True)


@on_both
def test_no_pod_runs_unfenced_while_another_list_comes_first(cluster, node):
    create(cluster, "earlier", policy="example", client=LEAKING)
    ready(cluster, "earlier")
    (sandbox,) = cluster.sandboxes()
    with preceding_list():
        await_daemon_set(cluster, ready=False, says="00-another.conflist comes before")
        create(cluster, "late", policy="example", client=LEAKING)
        create(cluster, "wrapped", policy="example", client=LEAKING, runtimeClassName="egress")
        create(cluster, "bound", "untrusted", client=LEAKING, runtimeClassName="egress")
        # As after a reboot, the kubelet gives this pod a new network.
        cluster.do("ctr", "-n", "k8s.io", "task", "kill", "--signal=KILL",
                   sandbox["name"].removeprefix("cni-"))
        for name in "late", "earlier":
            await_guard_refusal(cluster, name)
        for name in "wrapped", "bound":
            await_event(cluster, name, "asks for a fence and has none")
        assert "has not found its fence" in debug(cluster, "late").stderr
        assert not node.capture.reached(STRANGER)
    # The wrapper's pod starts by itself, and what the first pod's network left is taken away.
    ready(cluster, "wrapped")
    node.check_confined(in_pod(cluster, "wrapped", FETCH).stdout)
    assert "earlier" not in [found["job"] for found in cluster.sandboxes()]
    assert not Path("/run/netns", sandbox["name"].replace("cni-", "egress-")).exists()
    await_daemon_set(cluster, ready=True)


def test_a_delegation_loop_is_named(cluster):
    """The stand-in does as Multus's daemon does: it calls us with no variables but CNI's."""
    calls = cluster.base / "calls"
    (PLUGINS / "multus").write_text(f"""#!/bin/sh
        echo >>{calls}
        [ $(wc -l <{calls}) -lt 50 ] || exit 1
        jq --slurpfile ours {OURS} '. + $ours[0].plugins[0]' |
            env -i PATH="$PATH" $(env | grep ^CNI_) {PLUGINS}/$(jq -r .plugins[0].type {OURS})""")
    (PLUGINS / "multus").chmod(0o755)
    THEIRS.write_text(json.dumps({**NETWORK, "plugins": [
        {"type": "multus", "capabilities": {"io.kubernetes.cri.pod-annotations": True}}]}))
    create(cluster, "looping", policy="example")
    create(cluster, "plain-looping")
    for name in "looping", "plain-looping":
        await_event(cluster, name, "a delegation loop")
    assert cluster.sandboxes() == []
    wait_for(lambda: not list(Path("/run/netns").glob("egress-*")), "the failed network to go")


def test_a_plugin_named_egress_cni_is_not_ours(cluster, node):
    """Amazon's list has one. Here it is portmap, so a pod's hostPort shows that it has run."""
    def install_theirs():
        shutil.copy(PLUGINS / "portmap", PLUGINS / "egress-cni")
        bridge, portmap = NETWORK["plugins"]
        THEIRS.write_text(json.dumps(
            {**NETWORK, "plugins": [bridge, {**portmap, "type": "egress-cni"}]}))

    restart_daemon_set(cluster, install_theirs)
    await_daemon_set(cluster, ready=True)
    assert (PLUGINS / "egress-cni").read_bytes() == (PLUGINS / "portmap").read_bytes()
    assert (POLICIES / "read.yaml").exists(), "the operator's own policy"
    create(cluster, "beside", policy="example",
           client={"ports": [{"containerPort": 8080, "hostPort": 18080}]})
    address = ready(cluster, "beside")
    node.check_confined(in_pod(cluster, "beside", FETCH_UNVERIFIED).stdout)
    assert f"--to-destination {address}:8080" in cluster.do("iptables-save", "-t", "nat")


def test_the_installer_replaces_no_file_of_anothers(cluster):
    def patch(policy):
        cluster.do("kubectl", "patch", "-n", "egress-system", "configmap/policies", "--patch",
                   json.dumps({"data": {"read.yaml": policy}}))

    before = (POLICIES / "read.yaml").read_text()
    restart_daemon_set(cluster, lambda: patch("allow: [no.test]"))
    await_daemon_set(cluster, ready=False, says="read.yaml on this node is not ours")
    restart_daemon_set(cluster, lambda: patch(None))
    await_daemon_set(cluster, ready=True)
    assert (POLICIES / "read.yaml").read_text() == before


def test_a_node_of_the_last_release_is_taken_over(cluster, node):
    """That release's plugin is egress-cni, and it keeps no note of the policies that it copied."""
    lists = [OURS, Path("/etc/egress/net.d", OURS.name)]
    earlier = PLUGINS / "egress-cni"

    def go_back():
        (PLUGINS / "egress-canary-cni").rename(earlier)
        for path in lists:
            path.write_text(path.read_text().replace("egress-canary-cni", "egress-cni"))
        shutil.rmtree("/etc/egress/copied")
        (POLICIES / "example.yaml").write_text("allow: [no.test]")
        (POLICIES / "withdrawn.yaml").write_text("allow: [no.test]")

    create(cluster, "running", policy="example")
    ready(cluster, "running")
    restart_daemon_set(cluster, go_back)
    await_daemon_set(cluster, ready=True)
    assert not earlier.exists() and all("egress-canary-cni" in path.read_text() for path in lists)
    assert not (POLICIES / "withdrawn.yaml").exists()
    create(cluster, "next", policy="example")
    ready(cluster, "next")
    for name in "running", "next":
        node.check_confined(in_pod(cluster, name, FETCH_UNVERIFIED).stdout)


@on_both
def test_with_the_docs_conf_dir_no_other_agent_matters(cluster, node):
    """It comes last, since containerd keeps the setting."""
    with renaming_agent(), preceding_list():
        await_daemon_set(cluster, ready=False)
        start_containerd(cluster, cluster.version, "containerd", "cni")
        await_daemon_set(cluster, ready=True, says="by /etc/egress/net.d/")
        create(cluster, "private", policy="example", runtimeClassName="egress")
        ready(cluster, "private")
        node.check_confined(in_pod(cluster, "private", FETCH).stdout)
