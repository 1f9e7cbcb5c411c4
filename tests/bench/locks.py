"""What a large lock costs. The rows are those of sandboxes.py."""
import base64
import hashlib
import json

from bed import WORK
from product import REPOSITORY
from sandboxes import timed
from world import sh

MIRROR = "mirror.example.com"


def digest(number):
    return hashlib.sha512(str(number).encode()).digest()


def tarball(number):
    """The names come in no order, so that they need sorting."""
    name = f"p{digest(number).hex()[:12]}"
    return f"https://{MIRROR}/{name}/-/{name}-1.0.0.tgz"


def url_list(count):
    path = WORK / f"{count}.txt"
    path.write_text("".join(f"{tarball(number)}\n" for number in range(count)))
    return path


def package_lock(count):
    path = WORK / f"{count}.json"
    path.write_text(json.dumps({"lockfileVersion": 3, "packages": {
        f"node_modules/{tarball(number).split('/')[3]}": {
            "version": "1.0.0", "resolved": tarball(number),
            "integrity": f"sha512-{base64.b64encode(digest(number)).decode()}",
            "license": "MIT", "dependencies": {"a": "^1", "b": "^2"}}
        for number in range(count)}}, indent=2))
    return path


def lock_load(rounds):
    rows = []
    for kind, write, peer in [("a list", url_list, ["sort"]),
                              ("`package-lock.json`", package_lock, ["jq", "empty"])]:
        for count in 20_000, 200_000:
            path = write(count)
            pairs = [(timed("egress", "explain", f"--preset=npm={MIRROR}", "--lock", path,
                            tarball(0)), timed(*peer, path)) for _ in range(rounds)]
            rows.append((f"{count:,} URLs in {kind}, ms", [pair[0] for pair in pairs],
                         f"`{peer[0]}`", [pair[1] for pair in pairs]))
    return rows


def lock_canary(rounds):
    image = WORK / "lock-image"
    sh(REPOSITORY / "images/recipes/build", "scratch", image)
    locks = url_list(20_000), url_list(20)
    pairs = [[timed("sh", "-c", '"$@" 2>/dev/null', "sh", "canary", "run", f"oci:{image}:latest",
                    "--out", WORK / "report", "--quick", "--read", MIRROR, "--lock", lock) / 1e3
              for lock in locks] for _ in range(min(rounds, 3))]
    return [("`canary run --quick` with 20,000 URLs, s", [pair[0] for pair in pairs], "20 URLs",
             [pair[1] for pair in pairs])]
