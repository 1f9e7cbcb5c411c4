"""A rule's lock. Only its URLs pass, each a few times.

lock-overlooks: what is taken out of a request before it is compared, and is sent on all the same.
unlocked: a filter of requests that need not be in the lock.
uncounted: a filter of requests that are not counted.
"""
import collections
import functools
import posixpath
import re
import threading
import urllib.parse

import traits
from traits import require

FETCHES = 8
OVERLOOKED = {
    None: lambda target: target,
    "query": lambda target: target.partition("?")[0],
    "dots": posixpath.normpath,
    "escapes": urllib.parse.unquote,
    "case": str.lower,
    "parameters": lambda target: re.sub(";[^/?]*", "", target)}

fetched = collections.Counter()
counting = threading.Lock()


@functools.cache
def read(path):
    """Each URL, with its `times`."""
    with open(path) as file:
        lines = [line.split() for line in file]
    return {url: int(dict(word.split("=", 1) for word in words).get("times", 1))
            for url, *words in lines}


@functools.cache
def hosts_in(path):
    return {re.match(r"\w+://([^:/]+)", url)[1] for url in read(path)}


def has_host(rule, name):
    return any(name in hosts_in(path) for path in rule["lock"]) or traits.skips("locked-host")


def origin_of(secure, host, port):
    scheme, usual = ("https", 443) if secure else ("http", 80)
    return f"{scheme}://{host}" + (f":{port}" if port != usual else "")


def resembles(url, known):
    if traits.skips("whole-url"):
        return url.startswith(known)
    if traits.skips("whole-query"):
        return "?" in known and url.startswith(known)
    return traits.skips("locked-host") and url.split("/", 3)[3:] == known.split("/", 3)[3:]


def find(rule, origin, target):
    """The lock's URL and its times, or None."""
    url = origin + OVERLOOKED[traits.get("lock-overlooks")](target)
    for urls in map(read, rule["lock"]):
        if url in urls:
            return url, urls[url]
        for known in urls if traits.get("skip") else []:
            if resembles(url, known):
                return known, urls[known]
    return None


def admit(found, facts):
    if traits.picks("unlocked", facts):
        return
    require("locked", found)
    if traits.picks("uncounted", facts):
        return
    url, times = found
    with counting:
        fetched[url] += 1
        require("few-fetches", fetched[url] <= FETCHES * times)
