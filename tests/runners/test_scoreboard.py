"""The example runners, Docker and Podman with egress among them, give what the docs say."""
import os

from product import REPOSITORY
from world import sh


def rows(page):
    return [line for line in page.splitlines() if line.startswith("|")]


def test_the_scoreboard_is_current():
    measured = rows(sh(REPOSITORY / "scripts/scoreboard", os.environ["BUILD"]))
    assert measured == rows((REPOSITORY / "docs/scoreboard.md").read_text())
    assert sum("egress" in row and row.count("held") == 8 for row in measured) == 3
