"""What the installed programs say of themselves, read apart from the build's own reader."""
import functools
import re

from world import sh

PROGRAMS = ["egress", "canary", "egress-hook", "egress-runtime", "egress-canary-cni",
            "egress-guard"]


@functools.cache
def helps(prefix):
    """The help of each command, by names such as "egress" and "egress run"."""
    found = {}
    for program in PROGRAMS:
        found[program] = sh(prefix / "bin" / program, "--help")
        for name in re.findall(r"^  (\w+)  ", found[program].partition("Commands:")[2], re.M):
            found[f"{program} {name}"] = sh(prefix / "bin" / program, name, "--help")
    assert {"egress run", "canary verify", "egress-hook stop"} < set(found)
    return found


def flags_in(text):
    return set(re.findall(r"(?<![-\w=/'\"])--?[a-z][-a-z0-9]*", text))


def flags_of(help):
    """Those in the usage and the lists. Prose and examples may speak of another command's."""
    terms = re.findall(r"^  (-.*?)(?:  |$)", help, re.M)
    return flags_in(" ".join([help.split("\n\n")[0], *terms]))


def examples_of(help):
    lines = re.search(r"^Examples?:\n((?:  .*\n)+)|\Z", help, re.M)[1] or ""
    return [line.strip() for line in lines.replace("\\\n", "").splitlines()]
