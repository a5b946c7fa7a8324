"""No attack may beat the linear victim's known distance, and every attack must approach it."""

import pytest

from blackrange_shared.feedback import FULL_VECTOR
from tests.query.linear import FORMS, Plane

# The published values are for photographs: thousands of times more pixels, and smooth gradients.
FOR_A_TINY_IMAGE = {
    "simba": {"step": 16},
    "cgba": {"reduction": 1},
    "spsa": {"pairs": 32},
    "bandits": {"prior_step": 0.3, "step": 0.5},
    "signflip": {"flip_share": 0.01},
}
forms = pytest.mark.parametrize("form", FORMS, ids="-".join)
pixels = pytest.mark.parametrize("integer", [True, False], ids=["uint8", "float32"])


@forms
@pixels
def test_comes_near_the_nearest_distance(form, integer):
    name, _, norm = form
    plane = Plane((3, 3) if name == "bayesopt" else (6, 6))
    # Their least feedback shows nothing here: one label, or probes that are past the boundary.
    level = FULL_VECTOR if name in ("bayesopt", "bandits") else None
    nearest = plane.nearest(norm)
    # Square's L2 bumps are at least three pixels wide, and these weights change at every pixel.
    eps = nearest * (1.7 if (name, norm) == ("square", "l2") else 1.25)
    settings, budget = FOR_A_TINY_IMAGE.get(name), 150 if name == "bayesopt" else 6000
    trial = plane.attack(form, eps, budget, integer=integer, level=level, set_=settings)
    assert trial.evidence.success, trial.evidence.distance / nearest
    assert nearest * (1 - 1e-5) <= trial.evidence.distance <= eps + 1e-4
    assert trial.queries > 15, "the start alone solved it"


@forms
def test_spends_exactly_its_budget_where_success_is_impossible(form):
    plane, budget = Plane(), 20 if form[0] == "bayesopt" else 333
    trial = plane.attack(form, 0.98 * plane.nearest(form[2]), budget)
    assert not trial.evidence.success
    assert trial.queries == budget
