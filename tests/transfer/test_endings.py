import numpy as np
import pytest

from blackrange_attacker.attacks.goal import Goal
from blackrange_shared.errors import UsageError
from tests.support import models
from tests.support.kit import linear_logits
from tests.transfer.bench import IMAGES, ensemble, ensemble_of, submitted, trials


def test_fgsm_takes_one_step_whatever_the_budget():
    assert trials("fgsm", ensemble("small"), 10)[0].iterations == 1


def test_local_success_stops_at_the_first_iterate_that_fools_the_surrogates():
    linear, goal = ensemble_of(models.linear()), Goal(0, int(linear_logits(IMAGES[:1]).argmin()))
    (trial,) = trials("i-fgsm", linear, 99, {"stop": "local-success", "step": "1/255"}, goal=goal)
    earlier = submitted("i-fgsm", linear, trial.iterations - 1, {"step": "1/255"}, goal=goal)
    fooled = linear_logits([earlier, trial.submitted.picture]).argmax(1) == goal.target
    assert fooled.tolist() == [False, True]


@pytest.mark.parametrize(("steps_to_the_edge", "stops_at"), [(4, 15), (16, 45), (32, 90)])
def test_a_plateau_is_seen_only_once_the_objective_is_level(steps_to_the_edge, stops_at):
    settings = {"stop": "plateau", "loss": "logit", "step": f"eps/{steps_to_the_edge}"}
    (trial,) = trials("i-fgsm", ensemble_of(models.linear()), 200, settings)
    assert (trial.iterations, trial.reason) == (stops_at, "stopped by plateau")


@pytest.mark.parametrize(("sign", "moved"), [(1, 8), (-1, 1)])
def test_the_held_out_surrogate_chooses_and_gives_no_gradient(sign, moved):
    judge = models.linear()
    judge.network[1].weight.mul_(2 * sign)
    settings = {"submit": "held-out(spacing=1)", "loss": "logit", "step": "1/255"}
    image = submitted("i-fgsm", ensemble_of(models.linear(), judge), 8, settings)
    assert (image == IMAGES[0] + moved * np.sign(models.linear_weights()[3])).all()


def test_holding_out_the_only_surrogate_is_refused():
    with pytest.raises(UsageError, match="at least 2 surrogates"):
        submitted("i-fgsm", ensemble("small"), 1, {"submit": "held-out"})


def test_fresh_views_choose_among_the_iterates_of_the_same_path():
    path = [submitted("midi-fgsm", ensemble("small"), count) for count in range(1, 7)]
    chosen = submitted("midi-fgsm", ensemble("small"), 6, {"submit": "fresh-views"})
    assert any((chosen == iterate).all() for iterate in path[1:])
