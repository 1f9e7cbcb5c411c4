"""A real guest kernel behind `egress up --tap`, started as docs/runners/microvm.md says."""
import json
import re
import shutil

from guest import make_initramfs, need_kernel
from product import REPOSITORY, Sandbox
from web import Site
from world import STRANGER, STRANGER6, inside, sh


def test_a_guest_fetches_and_a_stranger_sees_nothing(make_user, site, serve, capture):
    kernel = need_kernel()
    root = make_user("root")
    stranger, service = serve(Site(), 80, STRANGER), Site()
    serve(service, 7001, "127.0.0.1", network="/proc/self/ns/net")
    sandbox = Sandbox(root, "vm", "allow: [ok.example.com, host_port: 7001]", "--tap",
                      "--publish", "7000:80")
    tap = sandbox.info["tap"]
    via4 = tap["gateways"][0]
    assert tap["kernel_argument"] == f"ip=198.18.0.2::{via4}:255.255.255.252::eth0:off:{via4}"
    service.routes["/back"] = lambda h: h.reply(sh("curl", "-s", "127.0.0.1:7000/page").encode())
    make_initramfs(root.folder, tap, f"""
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
