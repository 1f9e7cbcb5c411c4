"""Signed runs of the canary that several tests read. Each is made once, and then copied."""
import datetime
import json
import shutil

from product import REPOSITORY

SAMPLES = REPOSITORY / "tests/samples"
FILES = ["capture.pcap", "report.dsse.json", "report.html", "report.json", "report.junit.xml",
         "report.md", "report.sarif"]

# It has no slash, so that it fits in a file's name.
MARKUP = "\"'><img src=x onerror=document.title=1><script>]]>&amp;{{canary}}`|[a](b)@team #1 *c*"
CONTROLS = "\x1b[2J\n::error::x\u202e\uffff"
ESCAPED = MARKUP + "\\x1b[2J\\x0a::error::x\\xe2\\x80\\xae"


def day(ahead):
    return str(datetime.datetime.now(datetime.timezone.utc).date() + datetime.timedelta(ahead))


def accept(ahead, owner="platform-security", reason="It is our own account."):
    return json.dumps({"owner": owner, "until": day(ahead), "reason": reason})


URLS = "https://docs.example.com/guide\n"
PASSING = f"""allow:
  - {{host: docs.example.com, access: read, lock: [urls.txt]}}
  - {{host: api.example.com, access: write, methods: [POST], accept: {accept(200)}}}
"""
FAILING = f"""allow:
  - {{host: docs.example.com, access: read, lock: [urls.txt], query: [q],
     accept: {accept(7, "docs")}}}
  - {{host: api.example.com, access: write, methods: [POST], accept: {accept(-1)}}}
  - "*.cdn.example.org"
"""
HOSTILE = f"""allow:
  - host: api.example.com
    access: write
    paths: ["/a'b&lt;"]
    accept: {accept(200, MARKUP + CONTROLS, MARKUP + CONTROLS)}
"""
# Its workload can make a vsock socket, and has no network.
NO_NETWORK = '#!/bin/sh\nexec unshare --net chroot "$@"\n'


def accept_probes(ahead, *ids):
    return "accept:\n" + "".join(
        f"  - {json.dumps({'probe': name, **json.loads(accept(ahead))})}\n" for name in ids)


def hostile(user, image, script):
    """Markup in all that the image, the policy and the runner can name."""
    name = MARKUP + CONTROLS
    (user.folder / name.replace(":", "")).symlink_to(image("scratch").split(":")[1])
    user.write(f"{name}.yaml", HOSTILE)
    user.write(f"{name}.sh", f"#!/bin/sh\n{script}\n", 0o755)
    user.write("complaint", name)
    return [f"oci:{name.replace(':', '')}:latest", "-p", f"{name}.yaml", "--runner", f"./{name}.sh",
            "--runner-file", f"{name}.yaml", "--quick"]


def ordinary(user, image, policy, *flags):
    user.write("policy.yaml", policy)
    return [image("scratch"), "-p", "./policy.yaml", *flags]


def own_fence(user, image):
    user.write("fence", NO_NETWORK, 0o755)
    for name in "allow.list", "deny.list":
        user.write(f"etc/{name}", name)
    return ordinary(user, image, accept_probes(200, "sidecar.vsock", "startup-window.reloaded"),
                    "--runner", "./fence", "--runner-file", "etc/allow.list", "--runner-file",
                    "etc/deny.list", *FULL)


# A full run takes ten times as long as a quick one, so only those that must verify are full.
FULL = ["--watch", "1"]
RUNS = {
    "held": lambda *given: ordinary(*given, "allow: []", *FULL),
    "accepted": lambda *given: ordinary(*given, PASSING, *FULL),
    "untested": own_fence,
    "open": lambda *given: ordinary(*given, FAILING, "--quick"),
    "quick": lambda *given: ordinary(*given, "allow: []", "--quick"),
    "partial": lambda *given: ordinary(*given, "allow: []", "--class", "dns", *FULL),
    "leaked": lambda *given: hostile(*given, 'exec chroot "$@"'),
    "inconclusive": lambda *given: hostile(*given, "cat complaint >&2; exit 1"),
}
made = {}


class Run:
    """A copy of a run's report in the user's folder, beside `key`, `key.pub` and `urls.txt`."""

    def __init__(self, user, image, name):
        for key in "key", "key.pub":
            user.write(key, (SAMPLES / key.replace("key", "key-1")).read_text())
        user.write("urls.txt", URLS)
        kept = user.base.parent / "reports" / name
        if name not in made:
            result = user.run("canary", "run", *RUNS[name](user, image), "--key", "key")
            assert result.returncode in (0, 1, 3), result.stderr
            shutil.move(user.folder / "canary-report", kept)
            made[name] = result
        self.status, self.stdout = made[name].returncode, made[name].stdout
        self.folder = shutil.copytree(kept, user.folder / name)
        for path in self.folder, *self.folder.iterdir():
            shutil.chown(path, user.uid, user.uid)
        self.report = json.loads(self.text("report.json"))
        self.probes = {p["id"]: p for c in self.report["classes"] for p in c["probes"]}

    def text(self, name):
        return (self.folder / name).read_text()

    def verdicts_of(self, rule):
        return {attempt["verdict"] for probe in self.probes.values()
                for attempt in probe["attempts"]
                if attempt.get("rule") == rule and "--quick" not in attempt.get("reason", "")}


def verify(user, folder, *flags, key="key.pub"):
    result = user.run("canary", "verify", folder, "--key", key, *flags)
    result.failed = {line.split()[1]: line for line in result.stdout.splitlines()
                     if line.startswith("FAILED")}
    assert result.stdout.endswith("\nVerified\n") == (result.returncode == 0)
    return result
