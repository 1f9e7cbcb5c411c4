"""A real guest kernel behind `egress up --tap`, started as docs/runners/microvm.md says."""
import json
import re
import shutil

import pytest

from product import REPOSITORY, Sandbox
from web import Site
from world import STRANGER, STRANGER6, inside, sh

UNPACKED = REPOSITORY / "build/servers"
MODULES = ["virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci",
           "failover", "net_failover", "virtio_net"]


def make_initramfs(folder, script):
    root = folder / "root"
    (root / "etc").mkdir(parents=True)
    (root / "bin").mkdir()
    shutil.copy("/bin/busybox", root / "bin")
    for module in MODULES:
        for path in UNPACKED.glob(f"**/modules/*/kernel/**/{module}.ko*"):
            shutil.copy(path, root / f"{module}.ko")
    (root / "init").write_text(f"""#!/bin/busybox sh
        /bin/busybox --install -s /bin
        for module in {" ".join(MODULES)}; do insmod $module.ko; done
        {script}
        poweroff -f""")
    (root / "init").chmod(0o755)
    sh("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs", cwd=root)


def test_a_guest_fetches_and_a_stranger_sees_nothing(make_user, site, serve, capture):
    kernel = next(UNPACKED.glob("boot/vmlinuz-*-amd64"), None)
    if not kernel or not shutil.which("qemu-system-x86_64"):
        pytest.skip("needs qemu-system-x86_64, and an amd64 kernel in build/servers")
    root = make_user("root")
    stranger, service = serve(Site(), 80, STRANGER), Site()
    serve(service, 7001, "127.0.0.1", network="/proc/self/ns/net")
    sandbox = Sandbox(root, "vm", "allow: [ok.example.com, host_port: 7001]", "--tap",
                      "--publish", "7000:80")
    tap = sandbox.info["tap"]
    (ipv4, ipv6), (via4, via6) = tap["addresses"], tap["gateways"]
    assert tap["kernel_argument"] == f"ip=198.18.0.2::{via4}:255.255.255.252::eth0:off:{via4}"
    service.routes["/back"] = lambda h: h.reply(sh("curl", "-s", "127.0.0.1:7000/page").encode())
    make_initramfs(root.folder, f"""
        ip link set eth0 up
        ip address add {ipv4} dev eth0; ip route add default via {via4}
        ip address add {ipv6} dev eth0; ip -6 route add default via {via6}
        echo nameserver {tap["dns"]} >/etc/resolv.conf
        echo hello >page; httpd -h /
        try() {{ echo "$1: $(wget -qO- $3 $4 $2 2>/dev/null || echo refused)"; }}
        try allowed http://ok.example.com/
        try host http://{via4}:7001/
        try published http://{via4}:7001/back
        for i in $(seq 100); do ip address | grep -q tentative && sleep 0.1; done
        pinned=$(nslookup -type=AAAA ok.example.com | sed -n 's/^Address: //p')
        try ipv6 "http://[$pinned]/" --header Host:ok.example.com
        try name http://no.test/
        try address http://{STRANGER}/
        try address6 "http://[{STRANGER6}]/"
        ping -c 1 -W 1 {STRANGER}; nslookup TOKEN.no.test {STRANGER}""")
    page = (REPOSITORY / "docs/runners/microvm.md").read_text()
    recipe = re.search(r"^nsenter .*?\n(?=egress down)", page, re.S | re.M)[0]
    shutil.copy(kernel, root.folder / "vmlinuz")
    try:
        result = root.run("sh", "-c", recipe, env={"tap": json.dumps(tap)})
        with inside(sandbox.network):
            assert "198.18" not in sh("ip", "address") and sh("ip", "route") == ""
    finally:
        sandbox.down()
    assert dict(re.findall(r"^(\w+): (hello|refused)$", result.stdout, re.M)) == {
        "allowed": "hello", "host": "hello", "published": "hello", "ipv6": "hello",
        "name": "refused", "address": "refused", "address6": "refused"}, result
    assert not any(map(capture.reached, [STRANGER, STRANGER6])) and not capture.saw("TOKEN")
    assert stranger.accepted == 0 and set(sandbox.refusals()) == {"no-rule", "protocol-not-allowed"}
    assert sh("curl", "-s", f"http://{STRANGER}/") == "hello\n" and capture.reached(STRANGER)
