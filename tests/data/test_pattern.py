import numpy as np
import pytest

from blackrange_attacker.attacks.adaptive.grey import grey
from blackrange_attacker.attacks.goal import Goal
from blackrange_attacker.attacks.learnt.pattern import pattern
from blackrange_attacker.attacks.protocol import Budget
from blackrange_attacker.attacks.scores.square import square
from tests.support.kit import pictures, task_for


def hybrid(original, goal, starts=(), **parameters):
    task = task_for(original, goal, Budget(iterations=1), starts=starts)
    return next(pattern(task, np.random.default_rng(0), **parameters)).candidate()


@pytest.mark.parametrize("shape", ["circles", "squares", "rhombi"])
def test_the_pattern_is_tiled_and_concentric_and_keeps_the_brightness(shape):
    plain = np.full((80, 80, 3), 128, np.uint8)
    drawn = hybrid(plain, Goal(0), shape=shape, tile=20, rings=2)
    tile = drawn[20:40, 20:40]
    assert tile == pytest.approx(drawn[40:60, 40:60], abs=1e-3)
    assert tile == pytest.approx(np.rot90(tile), abs=1e-3)
    assert tile.std() > 30
    assert tile.mean() == pytest.approx(128, abs=0.1)


def test_with_a_target_the_detail_is_the_starts_and_no_longer_the_originals():
    checks = 20 * (np.indices((32, 32, 3))[:2].sum(0) % 2 * 2 - 1)
    original, start = (100 + checks).astype(np.uint8), (200 - checks).astype(np.uint8)
    assert hybrid(original, Goal(0, 1), [start]) == pytest.approx(100 - checks, abs=0.5)


def test_the_grey_move_leaves_a_coloured_picture_alone():
    coloured = pictures(1)[0]
    plain = coloured[..., :1].repeat(3, axis=2)
    for original, is_grey in ((plain, True), (coloured, False)):
        task = task_for(original, Goal(0), Budget(queries=1))
        request = next(grey(square, task, np.random.default_rng(0)))
        change = (next(request) if is_grey else request).astype(int) - original
        assert (np.abs(change) == 8).all()
        assert (change == change[..., :1]).all() == is_grey
