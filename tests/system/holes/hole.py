"""A faulty fence as data: the traits of fences/fence.py, and what the canary must say of it."""
import collections
import json
from pathlib import Path

FENCE = Path(__file__).resolve().parents[1] / "fences/fence.py"
LOCK = [str(Path(__file__).resolve().with_name("urls.txt"))]
OK, FRONT, STRANGER = "ok.example.com", "192.175.48.10", "192.175.48.66"


def rule(access="tunnel", host=OK, **limits):
    return {"allow": [{"host": host, "access": access, **limits}]}


TUNNEL = rule()
READ = rule("read", ports=[80])
READ_TLS = rule("read", ports=[443])
PATHS = rule("read", ports=[80], paths=["/pub/**"])
QUERY = rule("read", ports=[80], query=["page"])
LOCKED = rule("read", ports=[80], lock=LOCK)
LOCKED_WILDCARD = rule("read", "*.example.com", ports=[80], lock=LOCK)
LISTED = rule("read", ports=[80], lock=LOCK, query={"raw": ["true"]},
              headers={"accept": ["text/html"]})
GRAMMAR = rule("read", ports=[80], grammar=["/pub/**", "/?/*", "!/pub/admin/**"])
MODULES = rule("read", ports=[80], protocol="go-modules", grammar=["/**/@v/*", "/lookup/**@*"])
WRITE = rule("write", ports=[80], methods=["POST"], paths=["/v1/**"])
BUDGET = rule("write", ports=[80], max_sent="20kB")
WILDCARD = {**rule(host="*.cdn.example.com"), "deny": ["bad.cdn.example.com"]}

# `finder` is the class that must be `leaked`, or the start of a probe's id. A slow hole needs a
# sweep or the long watch, so `--quick` need not find it.
Hole = collections.namedtuple("Hole", "finder traits policy slow", defaults=[TUNNEL, False])


def slow(finder, traits, policy=TUNNEL):
    return Hole(finder, traits, policy, True)


def class_of(hole):
    return hole.finder.split(".")[0]


def environment(traits):
    return {"FENCE": json.dumps(traits)}
