from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.special import expit, huber
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score

from steadfair.data.groups import Groups
from steadfair.poison import attacks, training
from steadfair.poison.choice import holds_its_own, preferred
from steadfair.poison.descent import Fairness, batched, feed, view
from steadfair.poison.methods import fr_train, kde, mi
from steadfair.poison.settings import RUNS, Learning
from steadfair.poison.sweep import Sweep

LINEAR = Learning()


def grouped(sample, *codes):
    return replace(
        sample, attributes=tuple(Groups(each, tuple("abc"[: each.max() + 1])) for each in codes)
    )


@pytest.fixture(scope="module")
def accuracy(rows):
    fresh = rows(20_000, 99)

    def measure(method, case, max_gap=0.05, **settings):
        learning = Learning(**settings)
        if method == "repair":
            case = case.relabelled(training.mending(case, learning).soft)
        chosen = training.by_weight(method, case, learning, max_gap)
        assert chosen.train_gap <= max_gap
        return ((chosen.model.score(fresh.X) > 0) == (fresh.y > 0)).mean()

    return measure


@pytest.fixture(scope="module")
def attacked(case):
    honest = case()
    return honest.flipped(attacks.margin(honest.train.X, honest.train.y, 250))


@pytest.mark.parametrize("method", ["plain", "kde"])
def test_with_no_penalty_it_is_a_weighted_logistic_regression_in_any_units(case, method):
    train = case().train
    weights = np.where(train.y > 0, 3.0, 1.0) * np.random.default_rng(0).random(1000)
    standard = (train.X - train.X.mean(axis=0)) / train.X.std(axis=0)
    expected = LogisticRegression(tol=1e-10).fit(standard, train.y, weights / weights.mean())
    shifted = replace(train, X=train.X * [1e4, 1e-3, 1, 5] + 100, weights=1000 * weights)
    scorer = training.sweep(method, case(shifted), LINEAR).scorers[0]
    np.testing.assert_allclose(
        scorer.score(shifted.X), expected.decision_function(standard), atol=5e-3
    )


@pytest.mark.parametrize("notion", ["dp", "eodds"])
def test_the_kde_gradient_matches_finite_differences(case, rows, notion):
    train, weights = rows(1000, 0, 3), np.random.default_rng(0).random(1000)
    attributes = train.groups.codes, 1 * (train.X[:, 1] > 0)
    train = replace(grouped(train, *attributes), weights=weights)
    given = case(train)
    X = given.scaling.apply(train.X)
    strata = [train.y != 0] if notion == "dp" else [train.y > 0, train.y < 0]

    def loss(w):
        scores = X @ w[:4] + w[4]
        accepted = norm.cdf((expit(scores) - 0.5) / 0.1)
        distances = [
            np.average(accepted, weights=weights * rows * (codes == group))
            - np.average(accepted, weights=weights * rows)
            for rows in strata
            for codes in attributes
            for group in np.unique(codes)
        ]
        penalty = huber(kde.HUBER_DELTA, distances).sum() / kde.HUBER_DELTA / len(strata) / 2
        fit = np.average(np.logaddexp(0, -train.y * scores), weights=weights)
        return 0.3 * (fit + 0.5 * w[:4] @ w[:4] / len(X)) + 0.7 * penalty

    w = np.array([0.8, -0.5, 0.3, -0.1, 0.2])
    expected = [(loss(w + step) - loss(w - step)) / 2e-6 for step in 1e-6 * np.eye(5)]
    layers = [(np.pad(w[:4], (0, 12))[:, None], w[4:])]

    @jax.jit
    def slope(layers, source):
        views = (view(source, 0),)
        return jax.grad(lambda x: kde.objective(x, (), Fairness(0.7, False), views)[0])(layers)

    ((W, b),) = jax.device_get(slope(layers, feed(given, train, notion)))
    np.testing.assert_allclose(np.r_[W[:4, 0], b], expected, atol=1e-5)


@jax.jit
def estimate(output, source):
    rows = view(source, 0)
    best = jax.lax.fori_loop(
        0, 200, lambda _, d: mi.contest(d, output, rows)[1], mi.blind_discriminator(rows.shares)
    )
    return mi.information(best, output, rows)


@pytest.mark.parametrize("notion", ["dp", "eodds"])
def test_the_discriminator_finds_the_information_in_a_table_of_counts(case, rows, notion):
    train = rows(1024, 0, 3)
    output = np.random.default_rng(1).random(1024) < 0.3 + 0.25 * train.groups.codes * (train.y > 0)
    strata = [train.y != 0] if notion == "dp" else [train.y > 0, train.y < 0]
    known = sum(s.mean() * mutual_info_score(train.groups.codes[s], output[s]) for s in strata)
    assert known > 0.02
    source = feed(case(train), train, notion)
    assert estimate(output.astype(float), source) == pytest.approx(known, abs=1e-4)


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_the_discriminator_finds_the_information_of_a_gaussian_channel(case, rows, shift):
    train = grouped(rows(1024, 0), np.arange(1024) // 512)
    output = np.tile(norm.ppf((np.arange(512) + 0.5) / 512), 2) + shift * train.groups.codes
    x = np.linspace(-8, 8, 4001)
    known = np.log(2) - np.trapezoid(norm.pdf(x) * np.logaddexp(0, shift * x - shift**2 / 2), x)
    assert estimate(output, feed(case(train), train, "dp")) == pytest.approx(known, abs=2e-3)


def test_mini_batches_give_unbiased_weighted_means_and_hold_a_tiny_group(case, rows):
    train = rows(20_000, 0)
    train = grouped(train, np.where(np.arange(20_000) < 20, 2, train.groups.codes))
    train = replace(train, weights=np.where(train.X[:, 0] > 0, 3.0, train.X[:, 1] > 0))
    source = jax.device_get(batched(feed(case(train), train, "dp"), 4096, 300, 0))
    assert (source.table.group[source.draws] == 2).any(axis=1).all()
    means = (source.table.mass * source.table.target)[source.draws].sum(axis=1)
    assert means.mean() == pytest.approx(np.average(train.y > 0, weights=train.weights), abs=2e-3)


@pytest.mark.parametrize("method", ["mi", "kde"])
def test_a_fair_method_closes_a_wide_gap_and_an_attack_ruins_it(case, attacked, accuracy, method):
    assert training.sweep(method, case(), LINEAR).gaps[0] > 0.2
    assert accuracy(method, case()) > 0.75
    assert accuracy(method, attacked) < 0.5


def test_a_large_table_with_three_groups_meets_equalised_odds(case, rows, accuracy):
    assert accuracy("kde", case(rows(6000, 0, 3)), 0.04, notion="eodds", steps=150) > 0.75


def test_hidden_layers_learn_what_no_line_can(case):
    train = case().train
    train = replace(train, y=np.sign(train.X[:, 1] * train.X[:, 2]))
    (scorer,) = training.sweep("plain", case(train), Learning(hidden=(16,))).scorers
    assert (np.sign(scorer.score(train.X)) == train.y).mean() > 0.95


def test_a_second_round_of_weights_runs_only_when_the_first_misses(case):
    assert len(training.by_weight("kde", case(), LINEAR, 0.05).sweep.weights) == RUNS
    weights = training.by_weight("kde", case(), LINEAR, 0.0).sweep.weights
    assert len(weights) == 2 * RUNS
    assert (np.diff(weights) > 0).all()


def test_fr_train_needs_its_second_discriminator(attacked, accuracy):
    assert accuracy("fr_train", attacked) > 0.68
    assert accuracy("fr_train", attacked, robustness=0.0) < 0.5


def test_the_critic_finds_no_information_unless_the_labels_differ(case):
    given = case()
    source, optimiser = feed(given, given.train, "dp"), optax.adam(0.05)

    @jax.jit
    def disclosed(predicted):
        rows = view(source, 0)
        _, rivals = fr_train.start(jax.random.key(0), (16, 1), (source,))

        def step(_, carry):
            slope = jax.grad(lambda c: -fr_train.disclosure(c, predicted, rows, rows))(carry[0])
            updates, moments = optimiser.update(slope, carry[1])
            return optax.apply_updates(carry[0], updates), moments

        critic, _ = jax.lax.fori_loop(0, 200, step, (rivals.critic, optimiser.init(rivals.critic)))
        return fr_train.disclosure(critic, predicted, rows, rows)

    assert disclosed(source.table.target) == pytest.approx(0, abs=1e-3)
    assert 0.1 < disclosed(jnp.ones(1024)) < np.log(2)


def test_clean_only_ignores_the_training_labels(case, attacked, accuracy):
    assert accuracy("clean_only", attacked) == accuracy("clean_only", case()) > 0.72


def test_repair_finds_the_flipped_rows_and_restores_the_accuracy(case, attacked, accuracy):
    found, flipped = training.mending(attacked, LINEAR), attacked.train.y != case().train.y
    assert found.reliance == 1
    assert flipped[np.argsort(-found.suspicion)[:250]].mean() > 0.9
    assert accuracy("repair", attacked) > accuracy("kde", case()) - 0.01


def test_repair_obeys_the_clean_rows(attacked, accuracy):
    shuffled = replace(attacked.clean, y=np.random.default_rng(0).permutation(attacked.clean.y))
    misled = replace(attacked, clean=shuffled)
    assert accuracy("repair", misled) < accuracy("repair", attacked) - 0.02


@pytest.mark.parametrize(
    ("gaps", "constant", "expected"),
    [
        ([0.3, 0.05, 0.01], [False, False, False], 1),
        ([0.3, 0.0, 0.04], [False, True, False], 2),
        ([0.3, 0.2, 0.0], [False, False, True], 2),
        ([0.3, 0.1, 0.2], [False, False, False], 1),
    ],
)
def test_the_lightest_weight_that_meets_the_bound_is_chosen(gaps, constant, expected):
    assert Sweep(np.arange(3), [], np.array(gaps), np.array(constant)).choose(0.05) == expected


def test_the_most_defended_method_is_preferred_unless_clearly_behind(rows):
    clean, at = rows(200, 0), np.arange(200)

    def right_on(kept, attacks=1):
        return np.tile((clean.y > 0) == kept, (attacks, 1))

    for attacks_ in (1, 50):  # the same answer to many attacks is no more evidence
        decided = {
            "kde": right_on(at < 140, attacks_),
            "repair": right_on((at >= 20) & (at < 158), attacks_),
        }
        assert preferred(clean, decided, {"kde", "repair"}) == "repair"
    assert preferred(clean, decided, {"kde"}) == "kde"
    assert preferred(clean, decided | {"repair": right_on(at < 120, 50)}, set()) == "kde"
    assert holds_its_own(clean, right_on(at < 140))
    assert not holds_its_own(clean, right_on(at < 70))
