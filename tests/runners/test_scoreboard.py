"""The example runners, Docker and Podman with egress among them, give what the docs say."""
import os
import re
import subprocess

import pytest
from product import REPOSITORY

PAGE = (REPOSITORY / "docs/scoreboard.md").read_text()


def tables(page):
    """Each table by its first heading, as a list of rows, of which the first holds the headings."""
    found = {}
    for text in re.findall(r"(?:^\|.*\n?)+", page, re.MULTILINE):
        headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]]
                              for line in text.splitlines())
        found[headings[0]] = [headings, *rows]
    return found


def verdicts(page):
    (_, *classes), *rows = tables(page)["runner"]
    return {title: dict(zip(classes, cells)) for title, *cells in rows}


def name(title):
    return re.match(r"\[?([\w-]+)", title)[1]


def test_the_scoreboard_is_current():
    printed = subprocess.run([REPOSITORY / "scripts/scoreboard", "--check", os.environ["BUILD"]],
                             check=True, stdout=subprocess.PIPE, text=True, timeout=1200).stdout
    measured, published = verdicts(printed), verdicts(PAGE)
    absent = {name(title) for title in published.keys() - measured.keys()}
    assert measured == {title: row for title, row in published.items() if name(title) not in absent}
    assert sum("egress" in title and set(row.values()) == {"held"}
               for title, row in measured.items()) == 3
    if absent:
        assert "missing" in printed and absent <= {"tinyproxy", "sandbox-runtime", "codex"}
        pytest.skip(f"scripts/setup did not fetch {', '.join(sorted(absent))}. The rest agree")


def test_every_runner_is_on_it():
    runners = {path.name for path in (REPOSITORY / "ci/runners").iterdir() if not path.suffix}
    assert {name(title) for title in verdicts(PAGE)} == runners | {"egress"}


def test_every_leak_is_explained():
    leaks = {(name(title), id_) for title, row in verdicts(PAGE).items()
             for id_, verdict in row.items() if verdict == "**leaked**"}
    classes = tables(PAGE)["runner"][0][1:]
    explained = {(runner, id_) for runners, ids, _ in tables(PAGE)["fence"][1:]
                 for runner in runners.split(", ")
                 for id_ in (classes if ids == "all" else ids.split(", "))}
    assert explained == leaks


@pytest.mark.parametrize("package, tool", [("sandbox-runtime", "sandbox-runtime"),
                                           ("codex", "Codex CLI")])
def test_it_gives_the_pinned_version(package, tool):
    pinned = re.search(rf"/{package}@([\d.]+)", (REPOSITORY / "scripts/setup").read_text())[1]
    assert dict(tables(PAGE)["tool"])[tool].split(",")[0] == pinned
