"""The attack and the certificates, on random models that no training has smoothed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from steadfair.core.scorers import ACTIVATIONS, Kernel, Linear, Network
from steadfair.robust.attack import attack, landscape
from steadfair.robust.certify import kernel_norm, score_bounds
from steadfair.robust.decisions import decide
from steadfair.robust.evaluate import decide_across, figures
from steadfair.robust.problem import Problem

KINDS = ["linear", "kernel", *ACTIVATIONS]
MOVABLE = np.array([True, False, True, False])
seeds = st.integers(0, 10**6)
radii = st.sampled_from([1e-3, 0.05, 0.25, 1.0, 4.0])
quick = settings(max_examples=12, deadline=None, derandomize=True)


def random_case(kind, seed, rows=40):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    if kind == "linear":
        return Linear(rng.normal(size=4), 0.2), X
    if kind == "kernel":
        gamma = 10 ** rng.uniform(-2, 0.3)
        model = Kernel(rng.normal(size=(12, 4)), rng.normal(size=12), gamma, 0.0)
        return Kernel(model.centres, model.coef, gamma, -float(np.median(model.score(X)))), X
    sizes = [4, *rng.integers(2, 8, size=rng.integers(1, 4)), 1]
    weights = [rng.normal(size=shape) for shape in zip(sizes, sizes[1:], strict=False)]
    biases = [rng.normal(size=size) for size in sizes[1:]]
    biases[-1] -= Network(weights, biases, kind).score(X).mean()
    return Network(weights, biases, kind), X


def scores_on_disc(scorer, X, rho):
    """Brute force over a polar grid of the two movable columns: (points, rows)."""
    angle, length = np.meshgrid(np.linspace(0, 2 * np.pi, 72), np.linspace(0, rho, 7))
    shifts = np.zeros((angle.size, 4))
    shifts[:, MOVABLE] = np.c_[(length * np.cos(angle)).ravel(), (length * np.sin(angle)).ravel()]
    return scorer.score((X + shifts[:, None]).reshape(-1, 4)).reshape(len(shifts), len(X))


@quick
@given(seeds, radii, st.sampled_from([-1.0, 1.0]))
def test_the_gradient_attack_finds_the_closed_form_of_a_linear_model(seed, rho, towards):
    scorer, X = random_case("linear", seed)
    found = scorer.score(attack(scorer, X, towards, rho, MOVABLE))
    reach = rho * np.hypot(scorer.w[0], scorer.w[2])
    np.testing.assert_allclose(found, X @ scorer.w + scorer.b + towards * reach, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_match_finite_differences(kind):
    scorer, X = random_case(kind, 1, rows=5)
    score, gradient = landscape(scorer, X, MOVABLE)(X[:, MOVABLE])
    numeric = np.array([approx_fprime(x, lambda x: scorer.score(x[None])[0]) for x in X])
    np.testing.assert_allclose(score, scorer.score(X), atol=1e-12)
    np.testing.assert_allclose(gradient, numeric[:, MOVABLE], atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@quick
@given(seeds, radii)
def test_attacks_stay_in_the_ball_and_leave_fixed_columns_alone(kind, seed, rho):
    scorer, X = random_case(kind, seed)
    towards, before = np.where(X[:, 1] > 0, 1.0, -1.0), X.copy()
    moved = attack(scorer, X, towards, rho, MOVABLE)
    assert np.array_equal(X, before) and np.array_equal(moved[:, ~MOVABLE], X[:, ~MOVABLE])
    assert np.linalg.norm(moved - X, axis=1).max() <= rho * (1 + 1e-9)
    assert (towards * (scorer.score(moved) - scorer.score(X)) >= -1e-12).all()


@pytest.mark.parametrize("kind", KINDS)
@quick
@given(seeds, radii)
def test_no_attack_breaks_a_certificate(kind, seed, rho):
    scorer, X = random_case(kind, seed)
    low, high = score_bounds(scorer, X, rho, MOVABLE)
    attacked = [scorer.score(attack(scorer, X, way, rho, MOVABLE)) for way in (-1.0, 1.0)]
    reached = np.vstack([attacked, scores_on_disc(scorer, X, rho)])
    assert (reached >= low - 1e-9).all() and (reached <= high + 1e-9).all()


@pytest.mark.parametrize("kind", ["kernel", "relu", "tanh"])
def test_the_attack_reverses_what_brute_force_can(kind):
    reversible = missed = 0
    for seed in range(5):
        scorer, X = random_case(kind, seed, rows=100)
        decisions = decide(scorer, X, 0.5, MOVABLE)
        can = ((scores_on_disc(scorer, X, 0.5) > 0) != decisions.accepted).any(axis=0)
        reversible, missed = reversible + can.sum(), missed + (can & ~decisions.flipped).sum()
    assert reversible > 50 and missed <= 0.01 * reversible


def test_a_kernel_certificate_beats_the_norm_bound_and_leaves_little_in_doubt():
    rng = np.random.default_rng(0)
    X, rho = rng.normal(size=(2000, 4)), 0.25
    scorer = Kernel(rng.normal(size=(30, 4)), 5 * rng.normal(size=30), 0.05, 0.0)
    scorer = Kernel(scorer.centres, scorer.coef, 0.05, -float(np.median(scorer.score(X))))
    low, high = score_bounds(scorer, X, rho, MOVABLE)
    assert (high - low).max() <= 2 * kernel_norm(scorer) * np.sqrt(2 - 2 * np.exp(-0.05 * rho**2))
    decisions = decide(scorer, X, rho, MOVABLE)
    assert decisions.flipped.mean() > 0.05
    assert np.mean(~decisions.flipped & ~decisions.certified) < 0.005


@pytest.mark.parametrize("kind", ["linear", "kernel", "relu"])
@quick
@given(seeds, st.sampled_from(["dp", "eo", "eodds"]))
def test_robust_accuracy_never_rises_with_the_radius(kind, seed, notion):
    scorer, X = random_case(kind, seed, rows=60)
    y = np.where(np.arange(60) // 3 % 2, 1.0, -1.0)
    rows = Problem(X, y, np.arange(60) % 3, 3, MOVABLE, notion=notion)
    found = decide_across(scorer, rows, [1, 0, 0.3, 0.31, 0.1, 3])
    curve = [figures(rows, *each) for each in found.items()]
    assert (
        curve[0].robust_accuracy == curve[0].accuracy == np.mean((scorer.score(X) > 0) == (y > 0))
    )
    assert (np.diff([each.robust_accuracy for each in curve]) <= 0).all()
    for each in curve:
        assert each.certified_accuracy <= each.robust_accuracy
        assert each.low <= each.gap <= min(each.high, each.certified_gap, each.worst_gap) + 1e-12
        assert each.worst_gap <= each.certified_worst_gap
