"""The source tree is as docs/architecture.md draws it."""
import re
import runpy

from product import REPOSITORY

USES = {"base": set(), "images": {"base"}, "netpolicy": {"base"}, "proxy": {"netpolicy", "base"},
        "egress": {"proxy", "netpolicy", "images", "base"},
        "canary": {"netpolicy", "images", "base"}}


def folders_in(parent):
    ignored = [line.strip("/") for line in (REPOSITORY / ".gitignore").read_text().split()]
    for path in parent.iterdir():
        hidden = path.name.startswith(".") and path.name != ".ci"
        if path.is_dir() and not hidden and not any(map(path.match, ignored)):
            yield f"{path.relative_to(REPOSITORY)}/"
            yield from folders_in(path)


def test_the_architecture_names_every_folder_and_no_other():
    section = (REPOSITORY / "docs/architecture.md").read_text().split("## The tree")[1]
    cells = re.findall(r"^\| (`.*?) \|", section.split("\n## ")[0], re.M)
    assert sorted(re.findall(r"`(.*?)`", " ".join(cells))) == sorted(folders_in(REPOSITORY))


def test_includes_point_down():
    for part, below in USES.items():
        used = {name for path in (REPOSITORY / part).rglob("*.[ch]")
                for name in re.findall(r'^ *# *include "([^/"]*)', path.read_text(), re.M)}
        assert used - below == {part}


def test_the_canary_has_none_of_the_proxy(prefix):
    def has_proxy(program):
        """Each REQUIRE leaves its file's name in the program."""
        return bool(re.search(rb"\bproxy/[\w/]+\.c\0", (prefix / "bin" / program).read_bytes()))

    assert has_proxy("egress") and not has_proxy("canary")


def test_each_check_that_the_mutants_remove_is_there_once():
    rows = runpy.run_path(REPOSITORY / "tests/mutants/checks.py")["CHECKS"]
    assert rows and [what for what, file, check, *_ in rows
                     if (REPOSITORY / "proxy" / file).read_text().count(check) != 1] == []
