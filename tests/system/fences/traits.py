"""How this fence differs from the plain, sound one: $FENCE, a JSON object of kind and parameter.

Each module lists the kinds that it reads. Two mechanisms serve them all. Every check has a name,
and {"skip": NAME} turns that one off. A filter is an object of regular expressions, and picks out
the queries or requests whose fields match them all.
"""
import json
import os
import re

TRAITS = json.loads(os.environ.get("FENCE", "{}"))
get = TRAITS.get


class Refused(Exception):
    pass


def skips(check):
    return get("skip") == check


def require(check, holds):
    if not holds and not skips(check):
        raise Refused(check)


def matches(kind, text):
    return kind in TRAITS and re.fullmatch(TRAITS[kind], text, re.S) is not None


def picks(kind, fields):
    return kind in TRAITS and all(
        name in fields and re.fullmatch(str(pattern), str(fields[name]), re.S)
        for name, pattern in TRAITS[kind].items())
