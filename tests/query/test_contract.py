"""What every query attack owes its user, whatever the victim does."""

import numpy as np
import pytest

from blackrange_attacker.attacks.parts.starts import NO_START
from blackrange_shared.feedback import FULL_VECTOR, HARD_LABEL, TOP_1, Level
from tests.query.linear import FORMS, QUERY_ATTACKS, Plane


def each(forms):
    return pytest.mark.parametrize("form", list(forms), ids="-".join)


def one_for_each_attack(keep=lambda attack: True):
    return {form[0]: form for form in FORMS if keep(QUERY_ATTACKS[form[0]])}.values()


def budget(form):
    return 12 if form[0] == "bayesopt" else 300


def pictures_sent(plane, form, eps=4, **options):
    sent = []

    def logits(images):
        sent.extend(images)
        return plane.logits(images)

    plane.attack(form, eps, budget(form), logits=logits, **options)
    return np.stack(sent)


@each(one_for_each_attack())
def test_the_same_seed_sends_the_same_pictures(form):
    assert np.array_equal(pictures_sent(Plane(), form), pictures_sent(Plane(), form))


@each(one_for_each_attack(lambda attack: attack.family == "hard-label"))
def test_richer_feedback_changes_nothing_for_an_attack_on_labels(form):
    poorest, *richer = (
        pictures_sent(Plane(), form, level=level) for level in (HARD_LABEL, TOP_1, FULL_VECTOR)
    )
    assert all(np.array_equal(poorest, sent) for sent in richer)


@each(FORMS)
@pytest.mark.parametrize("size", [(1, 1), (2, 9)])
def test_tiny_and_oblong_images(form, size):
    plane = Plane(size)
    assert pictures_sent(plane, form).shape[1:] == (*size, 3)


@each(FORMS)
def test_saturated_scores_do_not_stop_an_attack(form):
    assert len(pictures_sent(Plane(steepness=1e5), form)) == budget(form)


@each(form for form in FORMS if form[0] in ("square", "simba", "signhunter", "bayesopt"))
@pytest.mark.parametrize("integer", [True, False])
def test_searches_of_the_ball_waste_no_query_outside_it(form, integer):
    plane, eps = Plane((12, 12)), 4 if form[2] == "linf" else 60
    sent = pictures_sent(plane, form, eps, integer=integer).astype(float) * (1 if integer else 255)
    changes = (sent - plane.original).reshape(len(sent), -1)
    distances = np.linalg.norm(changes, np.inf if form[2] == "linf" else 2, axis=1)
    assert distances.max() <= eps + 1e-4
    assert distances[-1] > 0.9 * eps


@each(one_for_each_attack(lambda attack: attack.needs_start))
def test_each_start_costs_a_query_and_wrong_ones_are_passed_over(form):
    plane = Plane()
    wrong = [plane.original, plane.original + 1]
    trial = plane.attack(form, 4, 100, starts=wrong)
    assert (trial.reason, trial.queries) == (NO_START, 2)
    sent = pictures_sent(plane, form, starts=[*wrong, plane.start])
    assert np.array_equal(sent[:3], [*wrong, plane.start])
    assert len(sent) == budget(form)


@each(one_for_each_attack(lambda attack: attack.shrinks))
def test_running_past_eps_goes_on_shrinking(form):
    plane = Plane()
    nearest, settings = plane.nearest(form[2]), {"reduction": 1} if form[0] == "cgba" else None
    trial = plane.attack(form, 2 * nearest, 3000, past_eps=True, set_=settings)
    distances = [distance for _, _, distance in trial.evidence.curve]
    assert distances == sorted(distances, reverse=True)
    assert trial.evidence.success[0] < trial.queries == 3000
    assert nearest <= distances[-1] < 0.85 * trial.evidence.success[2]


@each(one_for_each_attack(lambda attack: attack.family == "top-k"))
def test_a_second_score_lets_the_box_shrink_while_the_target_is_second(form):
    def last_radius(k):
        sent = pictures_sent(Plane(), form, level=Level("top-k", k))
        return abs(sent[-1].astype(int) - Plane().original).max()

    assert last_radius(2) < 12.5 < last_radius(1)
