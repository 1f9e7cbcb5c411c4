"""The code that the README and the docs show."""
import collections
import re
import shutil
import textwrap

from product import REPOSITORY

PAGES = {str(path.relative_to(REPOSITORY)).removeprefix("docs/"): path.read_text()
         for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


class Block(collections.namedtuple("Block", "page language text")):
    def __str__(self):
        return f"{self.page}: {self.text.splitlines()[0]}"

    def is_named(self, key):
        """A key is the page, a colon, and the block's first words."""
        return f"{self.page}: {self.text.lstrip()}".startswith(key)


BLOCKS = [Block(page, language, textwrap.dedent(text)) for page in PAGES
          for language, text in FENCE.findall(PAGES[page])]
SPANS = [Block(page, "", span.replace("\n", " ")) for page in PAGES
         for span in re.findall(r"`([^`]+)`", FENCE.sub("", PAGES[page]))]


def block(key):
    found = [one for one in BLOCKS if one.is_named(key)]
    assert len(found) == 1, f"{len(found)} blocks begin as {key!r}"
    return found[0]


def checkout_already_built(folder, script):
    """A checkout with one of scripts/, in which installing packages and compiling do nothing."""
    (folder / "scripts").mkdir(parents=True)
    (folder / "build/release").mkdir(parents=True)
    for name in "setup", "build":
        (folder / "scripts" / name).symlink_to("/bin/true")
    return shutil.copy(REPOSITORY / "scripts" / script, folder / "scripts")
