"""What `cmake --install` leaves needs neither the checkout nor the build."""
import contextlib
import os
import re

from installed import does_the_main_job
from product import REPOSITORY
from world import sh


@contextlib.contextmanager
def hidden(folder):
    sh("mount", "-t", "tmpfs", "-o", "ro", "tmpfs", folder)
    try:
        yield
    finally:
        sh("umount", folder)


def test_both_commands_work_with_the_checkout_gone(user, image, secure_site, capture):
    busybox = image("busybox")
    with hidden(os.environ["BUILD"]), hidden(REPOSITORY):
        assert not list(REPOSITORY.iterdir())
        does_the_main_job(user.run, busybox, secure_site, capture)


def test_every_link_in_the_installed_docs_leads_somewhere(prefix):
    pages = list(prefix.glob("share/doc/egress-canary/**/*.md"))
    assert len(pages) == 2 + len(list(REPOSITORY.glob("docs/**/*.md")))
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^-\w ]", "", one).replace(" ", "-") for one in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"


def test_the_schemas_and_the_scripts_to_copy_are_installed(prefix):
    schemas = {path.name for path in REPOSITORY.glob("docs/*.schema.json")}
    assert schemas and schemas == {path.name for path in prefix.glob("share/egress-canary/*.json")}
    for path in REPOSITORY.glob("ci/**/*"):
        copy = prefix / "share/doc/egress-canary" / path.relative_to(REPOSITORY)
        assert copy.exists() and os.access(copy, os.X_OK) == os.access(path, os.X_OK), copy
