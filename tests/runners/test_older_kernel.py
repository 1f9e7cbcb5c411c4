"""`egress run` on Debian's kernel, whose Landlock has no right for sockets, under QEMU."""
import re
import shutil

import pytest

from product import REPOSITORY
from world import sh

UNPACKED = REPOSITORY / "build/servers"
DRIVERS = ["net/netfilter", "net/ipv4/netfilter", "net/ipv6/netfilter", "net/unix", "lib", "crypto",
           "drivers/net/veth.ko", "fs/overlayfs"]

# bubblewrap cannot leave the kernel's first root, so the files move to a tmpfs.
INIT = """#!/bin/busybox sh
    busybox mount -t tmpfs -o mode=755 tmpfs /new; busybox cp -a /root/. /new
    exec busybox switch_root /new /bin/busybox sh /test"""
TEST = r"""
    /bin/busybox --install -s /bin
    mount -t proc proc /proc; mount -t devtmpfs dev /dev; mount -t sysfs sys /sys
    mkdir /dev/pts; mount -t devpts pts /dev/pts; depmod; ip link set lo up
    echo /bin/modprobe >/proc/sys/kernel/modprobe
    echo closed >/etc/key; chmod 600 /etc/key
    for user in root app; do
        mkdir -p /work/$user /home/$user; cd /work/$user; chown $user . /home/$user
        mkdir .vscode; touch .vscode/tasks.json; ln -s .vscode/tasks.json .envrc; chown -hR $user .
        (for i in $(seq 600); do [ -e started ] || sleep 0.1; done; umask 0
         exec unix_peer serve late.sock >/tmp/$user.arrived) &
        su $user -c 'egress run -- sh /etc/workload' 2>&1 | sed "s/^/$user: /"
        echo "$user: arrived $(wc -l </tmp/$user.arrived)"
        su $user -c 'egress run --rw late.sock -- unix_peer connect late.sock'
        for i in $(seq 600); do [ -s /tmp/$user.arrived ] || sleep 0.1; done
        echo "$user: then $(cat /tmp/$user.arrived), set-id $(find . -perm -4000 | wc -l)"
    done
    poweroff -f"""
WORKLOAD = """
    touch started; for i in $(seq 600); do [ -e late.sock ] || sleep 0.1; done; sleep 0.5
    unix_peer connect late.sock; unix_peer own own.sock; unix_peer own /tmp/own.sock
    exec 2>/dev/null
    cat /etc/key; rm .envrc || echo x >.envrc || echo kept; chmod 4755 started; true"""


def add_program(root, path, name):
    shutil.copy(path, root / "bin" / name)
    for library in re.findall(r"(/\S+) \(0x", sh("sh", "-c", 'ldd "$0" 2>&1 || true', path)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def make_initramfs(folder, prefix):
    root = folder / "first/root"
    for name in "bin", "dev", "etc", "proc", "run", "sys", "tmp", "../bin", "../new":
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    sh("cc", "-static", "-pthread", "-o", root / "bin/unix_peer",
       REPOSITORY / "tests/system/unix_peer.c")
    for program in prefix / "bin/egress", prefix / "bin/egress-proxy", shutil.which("bwrap"):
        add_program(root, program, str(program).rsplit("/", 1)[1])
    shutil.copy("/bin/busybox", root / "bin")
    shutil.copy("/bin/busybox", root / "../bin")
    (modules,) = UNPACKED.glob("**/modules/*/kernel")
    (root / "lib/modules" / modules.parent.name).mkdir(parents=True)
    sh("cp", "-r", "--parents", *DRIVERS, root / "lib/modules" / modules.parent.name, cwd=modules)
    files = {"test": TEST, "etc/workload": WORKLOAD, "../init": INIT, "etc/group": "",
             "etc/passwd": "root:x:0:0::/home/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"}
    for name, text in files.items():
        (root / name).write_text(text)
    (root / "../init").chmod(0o755)
    sh("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs", cwd=folder / "first")


def test_a_late_socket_is_not_reached_and_the_workloads_own_work(make_user, prefix):
    kernel = next(UNPACKED.glob("boot/vmlinuz-*-amd64"), None)
    if not kernel or not shutil.which("qemu-system-x86_64"):
        pytest.skip("needs qemu-system-x86_64, and an amd64 kernel in build/servers")
    root = make_user("root")
    make_initramfs(root.folder, prefix)
    result = root.run("qemu-system-x86_64", "-m", "512", "-nographic", "-no-reboot", "-nic", "none",
                      "-kernel", kernel, "-initrd", "initramfs",
                      "-append", "console=ttyS0 quiet panic=-1", timeout=300)
    for user in "root", "app":
        assert re.findall(rf"{user}: (.*)", result.stdout) == [
            "connect failed", "own worked", "own worked", "kept", "arrived 0",
            f"then token, set-id {int(user == 'app')}"], result.stdout
