from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from sklearn.svm import SVC

from steadfair import InputError
from steadfair.core.limits import LIMITS
from steadfair.core.scorers import Linear
from steadfair.metrics.acceptance import acceptance_gap
from steadfair.robust.attack import attack
from steadfair.robust.convex import convex_step, mean_score_term
from steadfair.robust.decisions import constant_accuracy
from steadfair.robust.descent import bounded, hinge
from steadfair.robust.fit import fit
from steadfair.robust.kernel import KernelFamily
from steadfair.robust.linear import LinearFamily
from steadfair.robust.problem import Settings
from steadfair.robust.search import judge, next_pull
from steadfair.robust.smooth import gap_penalty, robust_loss
from steadfair.robust.theorem import guarantee, uniform_term

FAMILIES = ["linear", "kernel", "neural"]


def small(model, relaxation="smooth"):
    return Settings(model, relaxation, C=10 if model == "kernel" else 1, landmarks=30)


def counted_gap(problem, scorer):
    """By a longer attack than the fit's own, and plain means."""
    pushed = attack(scorer, problem.X, -1.0, problem.rho, problem.movable, steps=30)
    accepted, y = scorer.score(pushed) > 0, problem.y
    strata = {"dp": [y != 0], "eo": [y > 0], "eodds": [y > 0, y < 0]}[problem.notion]
    groups = [problem.groups == group for group in range(problem.n_groups)]
    return np.mean([np.ptp([accepted[s & g].mean() for g in groups]) for s in strata])


def test_gaps_agree_with_fairlearn(make_problem):
    problem = make_problem(groups=3)
    accepted, y, groups = problem.X[:, 0] > 0, problem.y, problem.groups
    dp = demographic_parity_difference(y > 0, accepted, sensitive_features=groups)
    odds = equalized_odds_difference(y > 0, accepted, sensitive_features=groups, agg="mean")
    assert acceptance_gap(accepted, y, groups, 3, "dp") == pytest.approx(dp)
    assert acceptance_gap(accepted, y, groups, 3, "eodds") == pytest.approx(odds)


@pytest.mark.parametrize("relaxation", ["smooth", "hinge"])
@pytest.mark.parametrize("model", FAMILIES)
@pytest.mark.parametrize(("notion", "groups"), [("dp", 2), ("dp", 3), ("eo", 2), ("eodds", 2)])
def test_the_counted_gap_meets_the_bound(make_problem, model, relaxation, notion, groups):
    free = make_problem(groups=groups, rho=0.2, notion=notion)
    assert counted_gap(free, fit(free, small(model, relaxation)).scorer) > 0.08
    problem = replace(free, max_gap=0.05)
    fitted = fit(problem, small(model, relaxation))
    assert fitted.bound_met and not fitted.constant
    assert counted_gap(problem, fitted.scorer) == pytest.approx(fitted.gap) and fitted.gap <= 0.05
    assert fitted.robust_accuracy > constant_accuracy(problem.y) + 0.05


@pytest.mark.parametrize("model", FAMILIES)
def test_a_bound_that_does_not_bind_changes_nothing(make_problem, model):
    problem = make_problem(rho=0.2)
    rerm, loose, tight = (
        fit(replace(problem, max_gap=bound), small(model)).scorer.score(problem.X)
        for bound in (None, 1.0, 0.05)
    )
    assert np.array_equal(rerm, loose) and not np.allclose(rerm, tight)


@pytest.mark.parametrize("model", FAMILIES)
def test_training_under_attack_gives_up_a_fragile_column(make_problem, model):
    """Column 2 tells the label exactly, but by less than the attacker can move it."""
    problem = make_problem(rho=0.5)
    problem.X[:, 2] = 0.3 * problem.y
    erm = judge(problem, fit(replace(problem, rho=0.0), small(model)).scorer)
    assert fit(problem, small(model)).robust_accuracy > erm.robust_accuracy + 0.1


@pytest.mark.parametrize("model", ["linear", "kernel"])
def test_erm_with_the_hinge_is_nearly_an_svm(make_problem, model):
    problem = make_problem(rows=200)
    ours = fit(problem, Settings(model, "hinge", C=1, gamma=0.2)).scorer.score(problem.X)
    svm = SVC(kernel="rbf" if model == "kernel" else "linear", gamma=0.2).fit(problem.X, problem.y)
    assert np.corrcoef(ours, svm.decision_function(problem.X))[0, 1] > 0.995


def test_rerm_reaches_the_optimum_that_cvxpy_finds(make_problem):
    problem = make_problem(rho=0.3)
    w, b = cp.Variable(4), cp.Variable()
    short = 1.5 - cp.multiply(problem.y, problem.X @ w + b) + 0.3 * cp.norm(w[:3])
    # The hinge with its corner rounded over 0.5 to either side is half a Huber function.
    cp.Problem(cp.Minimize(cp.sum(cp.huber(cp.pos(short), 1)) + cp.sum_squares(w))).solve()
    ours = fit(problem, small("linear", "hinge")).scorer
    assert np.abs(w.value).max() > 0.5
    np.testing.assert_allclose([*ours.w, ours.b], [*w.value, b.value], atol=5e-3)


def test_the_convex_step_without_multipliers_is_an_svm(make_problem):
    problem = make_problem(rows=200)
    ours = convex_step(problem, small("linear", "hinge"), np.zeros((1, 2)), Linear(np.ones(4), 0))
    svm = SVC(kernel="linear", tol=1e-6).fit(problem.X, problem.y)
    np.testing.assert_allclose(ours.w, svm.coef_[0], atol=2e-3)


def test_the_linear_relaxation_ignores_the_radius(make_problem):
    problem, pull = make_problem(), np.array([[1.0, -1.0]])
    scorer = Linear(np.array([1.0, -2.0, 0.5, 1.0]), 0.3)
    means = [problem.X[problem.groups == group].mean(axis=0) for group in (0, 1)]
    for rho in (0.0, 0.5, 3.0):
        pushed = replace(problem, X=attack(scorer, problem.X, -1.0, rho, problem.movable))
        np.testing.assert_allclose(mean_score_term(pushed, pull), means[0] - means[1], atol=1e-12)
    assert fit(replace(problem, max_gap=0.05), small("linear", "linear")).gap <= 0.05
    with pytest.raises(InputError, match="radius cancels"):
        fit(replace(problem, rho=0.5, max_gap=0.05), small("linear", "linear"))


@pytest.mark.parametrize("loss", [hinge, bounded])
@pytest.mark.parametrize("model", ["linear", "kernel"])
def test_the_smooth_objective_has_the_right_gradient(make_problem, model, loss):
    problem, rng = (
        make_problem(rows=100, groups=3, rho=0.3, notion="eodds"),
        np.random.default_rng(0),
    )
    family = LinearFamily(problem, 1) if model == "linear" else KernelFamily(problem, small(model))
    penalty = gap_penalty(problem, 0.3, np.zeros((2, 3)), np.array([[0.1, 0, -0.1]] * 2), 0.02)
    objective, theta = (
        robust_loss(family, loss, penalty),
        rng.normal(size=len(family.basis)),
    )
    numeric = approx_fprime(theta, lambda theta: objective(theta)[0], 1e-6)
    np.testing.assert_allclose(objective(theta)[1], numeric, atol=1e-4)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=2, max_size=6), st.floats(0, 0.3))
def test_multipliers_balance_and_act_only_outside_the_band(shares, width):
    rates = np.array([shares])
    pull = next_pull(np.zeros_like(rates), rates, 1.0 + np.arange(rates.size)[None], width)
    assert pull.sum() == pytest.approx(0, abs=1e-9)
    if np.ptp(rates) <= width:
        np.testing.assert_allclose(pull, 0, atol=1e-9)
    elif np.ptp(rates) > width + 1e-9:
        assert pull[0, rates.argmin()] > 0 > pull[0, rates.argmax()]


def test_a_kernel_started_on_a_sample_is_as_good_and_meets_the_bound(make_problem, monkeypatch):
    problem = make_problem(rows=2000, rho=0.2, max_gap=0.05)
    whole = fit(problem, small("kernel"))
    monkeypatch.setattr("steadfair.robust.kernel._BLOCK", 400)
    sampled = fit(problem, small("kernel"))
    assert not np.allclose(sampled.scorer.coef, whole.scorer.coef)
    assert counted_gap(problem, sampled.scorer) <= 0.05
    assert sampled.robust_accuracy > whole.robust_accuracy - 0.015


def test_a_model_that_must_ignore_its_only_input_is_flagged(make_problem):
    problem = make_problem(rho=0.1, max_gap=0.01)
    X = np.repeat(problem.groups[:, None], 4, axis=1).astype(float)
    fitted = fit(replace(problem, X=X), small("linear"))
    assert fitted.constant and fitted.bound_met
    assert fitted.robust_accuracy == constant_accuracy(problem.y)


@pytest.mark.parametrize("model", FAMILIES)
def test_a_hopeless_radius_gives_the_constant_model_and_nothing_worse(make_problem, model):
    problem = make_problem(rho=20.0)
    problem.X[:, 3] = 0
    fitted = fit(problem, small(model))
    assert fitted.constant and fitted.robust_accuracy == constant_accuracy(problem.y)


@pytest.mark.parametrize(("model", "limit"), [("kernel", "encoded cells"), ("linear", "columns")])
def test_a_table_past_the_limit_is_refused(make_problem, monkeypatch, model, limit):
    monkeypatch.setitem(LIMITS, limit, 3)
    with pytest.raises(InputError, match="the limit is 3"):
        fit(make_problem(), small(model))


def test_the_rademacher_bound_covers_a_simulated_complexity(make_problem):
    X, rho = make_problem(rows=200).X, 0.5
    signs = np.random.default_rng(0).choice([-1, 1], size=(2000, 200))
    # The supremum of Σ σ·(w·x + b − ρ‖w‖) over ‖(w, b)‖ ≤ 1, in closed form.
    along_w = np.maximum(0, np.linalg.norm(signs @ X, axis=1) - rho * signs.sum(axis=1))
    simulated = np.hypot(along_w, signs.sum(axis=1)).mean() / 200
    # With δ = 4 the confidence term vanishes, and twice the complexity is left.
    bound = uniform_term(1.0, np.mean(np.sum(X**2, axis=1)), rho, np.array(200), 4.0) / 2
    assert simulated <= bound <= 1.5 * simulated


def test_the_theorem_holds_and_its_slack_shrinks_with_the_rows(make_problem):
    test, found = make_problem(rows=50_000, seed=1), []
    for rows in (200, 3_000, 50_000):
        train = make_problem(rows=rows, rho=0.2, max_gap=0.05)
        scorer = fit(train, Settings(C=100 / rows)).scorer
        found.append(each := guarantee(scorer, train, test, 0.2))
        assert abs(each.ramp_gap - each.train_ramp_gap) < each.gap_slack
        assert abs(each.ramp_loss - each.train_ramp_loss) < each.loss_slack
    assert found[2].gap_slack < min(1, found[1].gap_slack / 2) < found[0].gap_slack / 4


def test_the_theorem_is_not_claimed_where_it_is_unproven(make_problem):
    problem = make_problem(rho=0.2)
    kernel, network = (fit(problem, small(model)).scorer for model in ("kernel", "neural"))
    assert guarantee(kernel, problem, problem, 0.0).gap_slack > 0
    assert guarantee(kernel, problem, problem, 0.2) is None
    assert guarantee(network, problem, problem, 0.0) is None
