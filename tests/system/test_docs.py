"""The docs agree with the product. test_examples.py has their commands and policies."""
import re

import yaml

from product import REPOSITORY


def test_every_reason_code_is_documented():
    source = (REPOSITORY / "netpolicy/reason.h").read_text().replace("\\\n", "")
    codes = re.findall(r'X\(\w+,\s+"([^"]+)",\s+"([^"]+)"\)', source)
    table = (REPOSITORY / "docs/audit-log.md").read_text().split("| code |")[1]
    assert codes and re.findall(r"\| `(.*)` \| (.*) \|", table) == codes


def test_every_preset_is_documented_with_its_hosts():
    table = (REPOSITORY / "docs/presets.md").read_text().split("\n## ")[0]
    rows = dict(re.findall(r"^\| `(.*?)` \| (.*) \|$", re.sub(r"\]\(.*?\)", "", table), re.M))
    for path in (REPOSITORY / "netpolicy/presets").glob("*.yaml"):
        if path.stem != "admin_apis":
            hosts = {rule["host"] for rule in yaml.safe_load(path.read_text()).get("allow", [])}
            assert set(re.findall(r"[-\w]+(?:\.[-\w]+)+", rows[path.stem])) == hosts


def test_every_variable_of_a_preset_is_documented():
    section = (REPOSITORY / "docs/presets.md").read_text().split("## Variables")[1]
    variables = [variable for path in (REPOSITORY / "netpolicy/presets").glob("*.yaml")
                 if path.stem != "admin_apis"
                 for variable in yaml.safe_load(path.read_text()).get("variables", [])]
    assert variables and [one for one in variables if f"`{one}`" not in section] == []


def test_the_limits_of_a_lock_are_documented():
    page = (REPOSITORY / "docs/locks.md").read_text()
    source = "".join((REPOSITORY / "netpolicy/lock" / name).read_text()
                     for name in ["lock.h", "load.h", "load.c"])
    limits = dict(re.findall(r"LOCK_(\w+) = (\d+)", source))
    for name, words in {"FETCHES": "fetched {} times.", "FOLLOW_UPS": "fetched {} times together",
                        "LINKS": "issue up to {} URLs", "GIT_IDS": "up to {} commits",
                        "URL_MAX": "up to {} bytes", "TIMES_MAX": "may be up to {}.",
                        "URLS_MAX": "give up to {}", "SIZE_MAX": "up to {} MiB of them"}.items():
        assert words.format(f"{int(limits[name]):,}") in page, name


def test_the_catalogue_is_current(user):
    page = user.run("canary", "list", "--markdown").stdout
    assert page == (REPOSITORY / "docs/probes.md").read_text(), "run: canary list --markdown"
    names = re.findall(r"^\| `(.*?)`", page, re.M)
    assert len(names) == len(set(names)) >= 100
    assert re.findall(r"^  (\S+)$", user.run("canary", "list").stdout, re.M) == names
