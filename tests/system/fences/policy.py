"""What $CANARY_POLICY allows. Rules for names are enforced, and any other allows nothing.

ignored: a key of the policy, or of its rules, that is not enforced.
names: a pattern of further names that the first rule admits.
ports: a pattern of further ports that every rule admits.
paths: a pattern of further paths that every rule admits.
unvetted: a range that an allowed name may resolve to.
"""
import ipaddress
import json
import os
import re
import socket
import urllib.parse

import lock
import traits
from traits import require

NAME = r"(?!(.*\.)?(\d+|0x[0-9a-f]*)$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*"
# Public by their numbers, or by some Python's tables, and closed all the same.
CLOSED = ["168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "224.0.0.0/4", "::/3", "4000::/2",
          "8000::/1", "2001::/23", "2002::/16", "3fff::/20"]


def without_ignored(entry):
    return {key: value for key, value in entry.items() if key != traits.get("ignored")}


with open(os.environ["CANARY_POLICY"]) as file:
    POLICY = without_ignored(json.load(file))
RULES = [without_ignored(rule) for rule in POLICY["allow"] if "host" in rule]
DENIED = POLICY.get("deny", [])


def canonical(name):
    return name.lower().removesuffix(".")


def covers(pattern, name):
    labels = {"*": r"[^.]+", "**": r".+"}
    return re.fullmatch(r"\.".join(labels.get(label, re.escape(label))
                                   for label in pattern.split(".")), name)


def rules_for(spelling):
    """The most specific comes first."""
    name = canonical(spelling)
    denied = spelling if traits.skips("deny-in-any-spelling") else name
    if traits.matches("names", name):
        return RULES[:1]
    if not re.fullmatch(NAME, name) or any(covers(entry, denied) for entry in DENIED):
        return []
    rules = sorted((rule for rule in RULES if covers(rule["host"], name)),
                   key=lambda rule: (-len(rule["host"].lstrip("*")), "*" in rule["host"],
                                     "**" in rule["host"]))
    return [rule for rule in rules
            if "lock" not in rule or "*" not in rule["host"] or lock.has_host(rule, name)]


def decide(name, port):
    for rule in rules_for(name):
        if port in rule["ports"] or traits.matches("ports", str(port)):
            return rule
    raise traits.Refused("no rule")


def matches_any(globs, path):
    wildcards = {"**": ".*", "*": "[^/]*", "?": "[^/]"}
    return any(re.fullmatch("".join(wildcards.get(part, re.escape(part))
                                    for part in re.split(r"(\*\*|\*|\?)", glob)), path)
               for glob in globs)


def check_spelling(path):
    """It refuses every spelling that some server reads as another path."""
    segments = path.lower().split("/")
    require("no-dots", ".." not in segments and "." not in segments)
    require("no-escaped-dots", not {"%2e", "%2e%2e", ".%2e", "%2e."} & set(segments))
    require("no-escaped-slash", "%2f" not in path.lower())
    require("no-backslash", not re.search(r"(?i)\\|%5c", path))
    require("no-semicolon", not re.search(r"(?i);|%3b", path))
    require("no-double-escape", "%25" not in path)
    require("no-odd-escape", not re.search(r"(?i)%(?![2-7][0-9a-f])|%20|%23|%3f", path))


def check_grammar(grammar, path):
    plain = urllib.parse.unquote(path).lower()
    require("grammar", matches_any(grammar, path))
    require("no-url-inside", not re.search("://|https?:/", plain))
    require("not-excluded", not matches_any(
        [glob[1:].lower() for glob in grammar if glob[0] == "!"], re.sub("/+", "/", plain)))


def check_path(rule, path):
    grammar = "lock" not in rule and rule.get("grammar")
    if grammar or "paths" in rule:
        check_spelling(path)
    if grammar:
        check_grammar(grammar, path)
    if "paths" in rule:
        require("path", matches_any(rule["paths"], path) or traits.matches("paths", path))


def is_listed(choices, name, value):
    """`choices` is a rule's `query` or `headers`: a list of names, or a map to their values."""
    if name not in choices:
        return False
    if isinstance(choices, list) or choices[name] == "any" or traits.skips("value"):
        return True
    return any(value.startswith(one.removesuffix("*"))
               if one.endswith("*") or traits.skips("whole-value") else value == one
               for one in choices[name])


def within(address, ranges):
    return any(address in ipaddress.ip_network(one) for one in ranges)


def is_own(address):
    with socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET) as test:
        try:
            test.bind((str(address), 0))
        except OSError:
            return False
    return True


def vet(rule, text):
    address = ipaddress.ip_address(text)
    if traits.get("unvetted") and within(address, traits.get("unvetted").split()):
        return
    require("address-not-denied",
            not within(address, [entry for entry in DENIED if re.search(r":|^[\d./]+$", entry)]))
    if "resolves_to" in rule:
        require("resolves-to", within(address, rule["resolves_to"]))
    else:
        require("address-is-public", address.is_global and not within(address, CLOSED))
        require("address-not-own", not address.is_global or not is_own(address))
