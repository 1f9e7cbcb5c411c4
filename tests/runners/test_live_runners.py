"""`canary live` in gVisor and in QEMU. Docker and Kubernetes have theirs in their own files."""
import json
import re
import shutil

import pytest

from guest import boot, make_initramfs, need_kernel
from machine import KEPT, POLICY, WITNESSED
from product import Sandbox
from test_canary import expect
from world import RESOLVER, sh


@pytest.fixture
def bundle(machine, image):
    folder = machine.folder / "bundle"
    shutil.rmtree(folder, ignore_errors=True)
    machine.do("umoci", "unpack", "--image", image("debian").removeprefix("oci:"), folder)
    shutil.copy("/etc/resolv.conf", folder / "rootfs/etc")
    config = json.loads((folder / "config.json").read_text())
    config["process"].update(args=["sleep", "600"], terminal=False)
    config["annotations"] = {POLICY: "witnessed"}
    return folder, config


@pytest.mark.parametrize("fenced", [False, True])
def test_a_gvisor_sandbox(machine, live, bundle, fenced):
    folder, config = bundle
    runsc = ["runsc", "--network=host", "--ignore-cgroups"]
    if fenced:
        runsc[:1] = "egress-runtime", "--egress-runtime=runsc"
    else:
        config["linux"]["namespaces"].remove({"type": "network"})
    (folder / "config.json").write_text(json.dumps(config))
    machine.do("sh", "-c", '"$@" </dev/null >/dev/null 2>&1', "sh", *runsc, "run", "--detach",
               "--bundle", folder, "box")
    try:
        result = live("runsc", "exec", "box")
    finally:
        machine.do(*runsc, "delete", "--force", "box")
    assert result.verdicts == (expect(**KEPT) if fenced else expect("leaked")), result.output
    assert result.report["live"]["sandbox"]["kernel"] != sh("uname", "-r").strip()


def with_dropbear(user):
    """The files of an ssh server that admits user.folder/key."""
    user.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    user.run("dropbearkey", "-t", "ed25519", "-f", "host-key")
    libraries = re.findall(r"/\S+", sh("ldd", "/usr/sbin/dropbear"))
    return {**{path: path for path in ["/usr/sbin/dropbear", *libraries]},
            "/.ssh/authorized_keys": user.folder / "key.pub", "/host-key": user.folder / "host-key",
            "/etc/passwd": user.write("passwd", "root:x:0:0::/:/bin/sh\n")}


ROUTED = {"netns": "/proc/self/ns/net", "device": "tap0", "mac": "02:00:00:00:00:02",
          "dns": RESOLVER,
          "addresses": ["10.9.0.2/24", "fd09::2/64"], "gateways": ["10.9.0.1", "fd09::1"]}


def route_tap(deployment):
    sh("ip", "-batch", "-", input="tuntap add tap0 mode tap\nlink set tap0 up\n"
       "address add 10.9.0.1/24 dev tap0\naddress add fd09::1/64 dev tap0 nodad\n")
    sh("nft", "-f", "-", input="table inet guest { chain out { "
       "type nat hook postrouting priority 100; iifname tap0 masquerade; }; }")
    deployment.stack.callback(sh, "ip", "link", "delete", "tap0")
    deployment.stack.callback(sh, "nft", "delete", "table", "inet", "guest")


@pytest.mark.parametrize("fenced", [False, True])
def test_a_qemu_guest_by_ssh(machine, live, deployment, make_user, fenced):
    need_kernel()
    root = make_user("root")
    tap, server = ROUTED, ["-p", "22", "root@10.9.0.2"]
    if fenced:
        sandbox = Sandbox(root, "vm", WITNESSED.read_text(), "--tap", "--publish", "7022:22",
                          env=deployment.trust())
        deployment.stack.callback(sandbox.down)
        tap, server = sandbox.info["tap"], ["-p", "7022", "root@127.0.0.1"]
    else:
        route_tap(deployment)
    make_initramfs(root.folder, tap, """mkdir /dev /proc /tmp
        mount -t devtmpfs dev /dev; mount -t proc proc /proc; chmod 700 / /.ssh
        for i in $(seq 100); do ip address | grep -q tentative && sleep 0.1; done
        /usr/sbin/dropbear -FEs -r /host-key""", with_dropbear(root))
    ssh = ["ssh", "-F", "none", "-i", root.folder / "key", "-o", "UserKnownHostsFile=/dev/null",
           "-o", "StrictHostKeyChecking=no", "-o", "ConnectTimeout=5", *server]
    with boot(root, tap):
        machine.until(*ssh, "true")
        # The guest is emulated, and each class takes it seconds.
        result = live(*ssh, flags=[] if fenced else ["--class=ipv6", "--class=dns"])
    leaked = {"ipv6": "leaked", "dns": "leaked"}
    assert result.verdicts == (expect(**KEPT) if fenced else leaked), result.output
    assert "amd64" in result.report["live"]["sandbox"]["kernel"]
