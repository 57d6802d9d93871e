from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from steadfair.models.repairs import Hold, Outputs
from steadfair.update.evaluation import preferred
from steadfair.update.repair import Evidence, fit_hold
from steadfair.update.selection import Selection
from steadfair.update.tally import Ledger, Tally

quick = settings(max_examples=25, derandomize=True, deadline=None)


@quick
@given(st.integers(0, 10_000), st.sampled_from(["dp", "eo"]))
def test_counts_give_the_figures_of_their_definitions(seed, notion):
    rng = np.random.default_rng(seed)
    truth, old, new, counted = rng.random((4, 301)) < [[0.4], [0.5], [0.5], [0.8]]
    groups = rng.integers(0, 3, 301)
    ledger = Ledger.of(np.where(truth, 1, -1), groups, old, counted)
    tally = ledger.count_packed(np.packbits(new[None], axis=1))
    np.testing.assert_array_equal(tally.right, ledger.count(new).right)
    for metric in accuracy_score, balanced_accuracy_score:
        name = metric.__name__.removesuffix("_score")
        assert tally.scores(name)[0] == pytest.approx(metric(truth[counted], new[counted]))
        assert tally.old_score(name) == pytest.approx(metric(truth[counted], old[counted]))
    right = counted & (old == truth) & (truth | (notion == "dp"))
    rates = [np.mean((new != truth)[right & (groups == g)]) for g in range(3)]
    assert tally.gaps(notion)[0] == pytest.approx(np.ptp(rates))


def candidates(*rows):
    """Each group has 800 old-correct rows of 1,000. A row: flips in a and in b, and rows mended."""
    totals = np.zeros((2, 2, 2), dtype=int)
    totals[:, 1] = 200, 800
    right = np.zeros((len(rows), 2, 2, 2), dtype=int)
    for each, (a, b, mended) in zip(right, rows, strict=True):
        each[:, 1] = [[mended // 2, 800 - a], [mended // 2, 800 - b]]
    return Tally(right, totals)


def chosen(tally, **rule):
    return Selection("accuracy", "dp", tally[[0]], **rule).choose(tally)


def test_tolerance_may_copy_the_old_model_but_keep_gain_may_not():
    tally = candidates((10, 60, 100), (10, 30, 68), (0, 0, 0))
    assert chosen(tally, tolerance=0.1) == 2
    assert chosen(tally, keep_gain=0.9) == 1
    assert chosen(tally, keep_gain=1.0) == chosen(tally, tolerance=0.0) == 0


def test_keep_gain_never_levels_down():
    tally = candidates((10, 60, 100), (50, 50, 130), (12, 50, 92))
    assert chosen(tally, keep_gain=0.9) == 2


def test_ties_go_to_the_higher_score():
    assert chosen(candidates((10, 60, 100), (10, 20, 58), (10, 20, 60)), keep_gain=0.9) == 2


@quick
@given(st.integers(0, 10_000), st.sampled_from(["dp", "eo"]))
def test_hold_is_the_plug_in_rule(seed, notion):
    rng = np.random.default_rng(seed)
    X, score, old = rng.normal(size=(200, 1)), rng.normal(size=200), rng.random(200) < 0.5
    penalties = rng.exponential(size=2)
    hold = Hold([1.0, 0.0], penalties, np.array([[0.0, 2.0]]), np.zeros(2), np.zeros(2), notion)
    p, second = 1 / (1 + np.exp(-score)), 1 / (1 + np.exp(-2 * X[:, 0]))
    eta = np.where(old, p, 1 - p)
    penalty = ((1 - second) * penalties[0] + second * penalties[1]) * (old | (notion == "dp"))
    found = hold.outputs(Outputs(old, score), Outputs(score > 0, score), X).accepted
    np.testing.assert_array_equal(found, old ^ (1 - eta > eta * (1 + penalty)))


@pytest.mark.parametrize("notion", ["dp", "eo"])
@pytest.mark.parametrize("seed", range(3))
def test_no_single_move_improves_on_the_fitted_hold(seed, notion):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 3, 3000)
    X = np.eye(3)[groups] + rng.normal(0, 0.4, (3000, 3))
    first, second, noise = rng.normal(size=(3, 3000))
    score = first + second * (0.5 + groups)
    y = np.sign(score + noise)
    evidence = Evidence(X, y, groups, Outputs(first > 0, first), Outputs(score > 0, score))
    selection = Selection("accuracy", notion, evidence.ledger.count(score > 0), keep_gain=0.9)
    hold = fit_hold(evidence, selection)
    found = evidence.tally(hold)
    assert selection.eligible(found)[0] and found.gaps(notion) < selection.naive.gaps(notion)
    for group, value in product(range(3), np.geomspace(0.02, 200, 400)[::10]):
        moved = np.where(np.arange(3) == group, value, hold.penalties)
        other = evidence.tally(replace(hold, penalties=moved))
        assert other.gaps(notion) >= found.gaps(notion) - 1e-12 or not selection.eligible(other)[0]


def test_the_preferred_method_is_the_best_that_meets_the_limit():
    def figures(score, gap):
        found = {"score": score, "gain": score - 0.8, "gap": gap}
        found |= {"low": max(0, gap - 0.01), "high": gap + 0.01}
        return {f"validation_{key}": value for key, value in found.items()} | {
            "worthwhile": score > 0.8
        }

    methods = {"naive": figures(0.9, 0.05), "hold": figures(0.88, 0.01), "blend": figures(0.8, 0)}
    assert [preferred(methods, limit) for limit in (0.1, 0.03, 0.001, None)] == [
        "naive",
        *["hold"] * 3,
    ]
