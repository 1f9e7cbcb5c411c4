"""The test fence under the whole canary, with its sweeps and its long watch."""
import pytest

from holes.hole import TUNNEL
from holes.known import KNOWN
from holes.seeded import seeded
from test_canary import expect

pytest_plugins = ["holes.judge"]


def test_a_sound_fence_that_drops_in_silence_leaks_nothing(judge):
    result = judge({"silent": True}, TUNNEL, quick=False)
    assert result.verdicts == expect(allowed_host="open", sni="open"), result.output


@pytest.mark.parametrize("name", [name for name, hole in KNOWN.items() if hole.slow])
def test_each_hole_is_caught_in_its_class(assert_caught, name):
    assert_caught(KNOWN[name])


@pytest.mark.parametrize("seed", range(6, 12))
def test_a_random_hole_is_caught(assert_caught, seed):
    assert_caught(seeded(seed))
