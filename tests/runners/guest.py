"""A guest for QEMU: Debian's kernel, and an initramfs with a busybox."""
import contextlib
import shutil

import pytest

from product import REPOSITORY
from world import WAIT, sh

UNPACKED = REPOSITORY / "build/servers"
MODULES = ["virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci",
           "failover", "net_failover", "virtio_net"]


def need_kernel():
    kernel = next(UNPACKED.glob("boot/vmlinuz-*-amd64"), None)
    if not kernel or not shutil.which("qemu-system-x86_64"):
        pytest.skip("needs qemu-system-x86_64, and an amd64 kernel in build/servers")
    return kernel


def make_initramfs(folder, tap, script, files={}):
    """`tap` is as `egress up --tap` prints it. `files` gives the source of each further path."""
    root = folder / "root"
    modules = {f"/{name}.ko": path for name in MODULES
               for path in UNPACKED.glob(f"**/modules/*/kernel/**/{name}.ko*")}
    for path, source in {"/bin/busybox": "/bin/busybox", **modules, **files}.items():
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / path[1:])
    (ipv4, ipv6), (via4, via6) = tap["addresses"], tap["gateways"]
    (root / "init").write_text(f"""#!/bin/busybox sh
        /bin/busybox --install -s /bin
        for module in {" ".join(MODULES)}; do insmod $module.ko; done
        ip link set lo up; ip link set eth0 up
        ip address add {ipv4} dev eth0; ip route add default via {via4}
        ip address add {ipv6} dev eth0; ip -6 route add default via {via6}
        mkdir -p /etc; echo nameserver {tap["dns"]} >/etc/resolv.conf
        {script}
        poweroff -f""")
    (root / "init").chmod(0o755)
    sh("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs", cwd=root)


@contextlib.contextmanager
def boot(user, tap):
    """From user.folder/initramfs, until this ends."""
    process = user.start(
        "nsenter", f"--net={tap['netns']}", "qemu-system-x86_64", "-m", "512", "-nodefaults",
        "-no-reboot", "-display", "none", "-kernel", need_kernel(), "-initrd", "initramfs",
        "-append", "console=ttyS0 quiet panic=-1", "-serial", "file:console.log",
        "-netdev", f"tap,id=net,ifname={tap['device']},script=no,downscript=no",
        "-device", f"virtio-net-pci,netdev=net,romfile=,mac={tap['mac']}")
    try:
        yield
    finally:
        process.kill()
        process.communicate(timeout=WAIT)
