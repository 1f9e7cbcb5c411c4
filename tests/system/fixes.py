"""Does what a printed fix says, word for word."""
import json
import re
import shlex

import yaml

SOLE = "allow:\n- {host: ok.example.com, %s}\n"


def apply_fix(fix, policy, flags=()):
    """Gives the new policy and flags. A policy has one rule on each line."""
    lines, flags = policy.splitlines(), list(flags)
    fix = fix.split("unchecked: ")[-1].replace("BRANCH", "a")
    place = re.search(r" at \S+?:(\d+):\d+", fix)
    line = int(place[1]) - 1 if place else None
    rules = [f"- {rule}" for rule in fix[fix.find("{"):].replace("} and {", "}\n{").splitlines()]
    if found := re.match(r"allow it with (\S+ [^ ,]+)", fix):
        flags += shlex.split(found[1])
    elif fix.startswith("add the rule"):
        lines += rules
    elif fix.startswith("give the "):
        changed = yaml.safe_load(lines[line])[0] | yaml.safe_load(rules[0])[0]
        lines[line] = "- " + json.dumps(changed)
    elif fix.startswith("replace the rule at"):
        lines[line:line + 1] = rules
    else:
        old = fix.removeprefix("replace ").split(" with ")[0].split()
        at = next(i for i in range(len(flags)) if flags[i:i + 2] == old)
        flags[at:at + 2], lines = [], lines + rules
    return "\n".join(lines), flags
