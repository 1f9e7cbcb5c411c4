"""`canary selftest`."""
import os

from test_canary import CLASSES, with_enforcer


def test_every_hole_is_caught_and_nothing_is_written(user, image):
    result = user.run("canary", "selftest", image("scratch"))
    assert result.returncode == 0, result.stdout + result.stderr
    for name, row in zip(CLASSES, result.stdout.splitlines()[1:]):
        assert row.startswith(name) and f"leaked: {name}." in row
        assert (" open " if name == "sni" else " held ") in row
    assert os.listdir(user.folder) == []


def test_it_fails_if_the_sound_fence_does_not_pass(user, image, prefix):
    program = with_enforcer(user, prefix, '[ $2 = neighbour ] || exit 1\nexec "$real" "$@"')
    result = user.run(program, "selftest", image("scratch"))
    assert result.returncode == 3 and "caught 0 of the 8" in result.stdout
