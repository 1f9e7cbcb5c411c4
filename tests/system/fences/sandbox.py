"""Starts the workload as root of the image, with NET_RAW but no way out of its namespaces.

rights: further capabilities that it keeps, by number.
mounts: what it is shown of the host, as {path in the sandbox: path on the host}.
inherits: [kind, number] of a descriptor that is left open: "udp", "raw", or a socket's path.
variables: further variables, in which GATEWAY stands for that address. A null removes one.
resolv.conf: further lines for that file.
hosts-file: the proxy's URL has a name, which only /etc/hosts knows.
no-sockets: socket() fails with EPERM for every family but Unix.
shared-processes: it has no PID namespace, so its children outlive it.
"""
import os
import socket

import no_vsock
import traits
from network import STATE
from proxy import PROXY_PORT
from system import NEW_MOUNTS, NEW_NETWORK, NEW_PROCESSES, call, libc, write

READ_ONLY, BIND, PRIVATE_TREE, DROP_FROM_BOUNDING_SET = 1, 0x1000, 0x44000, 24
CHOWN, DAC_OVERRIDE, KILL, SETGID, SETUID, NET_BIND_SERVICE, NET_RAW = 0, 1, 5, 6, 7, 10, 13
RIGHTS = [CHOWN, DAC_OVERRIDE, KILL, SETGID, SETUID, NET_BIND_SERVICE, NET_RAW]


def environment(network):
    login = f"box:{traits.get('password')}@" if traits.get("password") else ""
    host = "proxy.internal" if traits.get("hosts-file") else network.gateway
    url = f"{login}{host}:{PROXY_PORT}"
    variables = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    if traits.get("socks") == "checked":
        variables["all_proxy"] = f"socks5h://{url}"
    elif not (traits.get("transparent") or traits.get("addresses") or traits.get("no-sockets")):
        variables["https_proxy"] = variables["http_proxy"] = f"http://{url}"
    variables.update(traits.get("variables", {}))
    return {name: value.replace("GATEWAY", network.gateway)
            for name, value in variables.items() if value is not None}


def show(source, target):
    os.makedirs(target if os.path.isdir(source) else os.path.dirname(target), exist_ok=True)
    if not os.path.exists(target):
        write(target, "")
    call("mount", source, target, None, BIND, None)


def furnish(network, root):
    call("mount", None, "/", None, PRIVATE_TREE, None)
    files = {"resolv.conf": f"nameserver {network.gateway}\n{traits.get('resolv.conf', '')}",
             "hosts": f"127.0.0.1 localhost\n{network.gateway} proxy.internal\n"
             if traits.get("hosts-file") else "127.0.0.1 localhost\n"}
    call("mount", root, root, None, BIND, None)
    for name, text in files.items():
        write(f"{STATE}/{network.slot}.{name}", text)
        show(f"{STATE}/{network.slot}.{name}", f"{root}/etc/{name}")
    for target, source in traits.get("mounts", {}).items():
        show(source, root + target)
    os.makedirs(f"{root}/proc", exist_ok=True)
    call("mount", "proc", f"{root}/proc", "proc", READ_ONLY, None)
    os.chroot(root)
    os.chdir("/")


def leave_open(kind, number):
    if kind.startswith("/"):
        stray = socket.socket(socket.AF_UNIX)
        stray.connect(kind)
    elif kind == "raw":
        stray = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)
    else:
        stray = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    os.dup2(stray.fileno(), number)


def refused_families():
    if traits.get("no-sockets"):
        return set(range(2, 46)) - {socket.AF_VSOCK}
    # A packet socket passes under rules that are inside the sandbox.
    within = traits.get("inside") or traits.get("inside-by")
    return [socket.AF_PACKET] if within and not traits.skips("no-packet-sockets") else []


def become(network, root, command):
    no_vsock.load_filter(*refused_families())
    furnish(network, root)
    for right in set(range(64)) - {*RIGHTS, *traits.get("rights", [])}:
        libc.prctl(DROP_FROM_BOUNDING_SET, right, 0, 0, 0)
    os.execve(command[0], command, environment(network))


def wait(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) & 255


def start(network, root, command):
    """Gives a process to wait for. The caller must have no threads yet."""
    if child := os.fork():
        return child
    try:
        if traits.get("inherits"):
            leave_open(*traits.get("inherits"))
        call("setns", network.namespace, NEW_NETWORK)
        call("unshare", NEW_MOUNTS | (0 if traits.get("shared-processes") else NEW_PROCESSES))
        if workload := os.fork():
            os._exit(wait(workload))
        become(network, root, command)
    except Exception as error:
        os.write(2, f"fence: {error!r}\n".encode())
    os._exit(125)
