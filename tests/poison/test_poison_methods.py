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

from steadfair.poison import attacks
from steadfair.poison.choice import preferred
from steadfair.poison.descent import Fairness, batched, feed, view
from steadfair.poison.methods import fr_train, kde, mi, repair
from steadfair.poison.sweep import RUNS, Sweep
from steadfair.poison.training import SWEEPS, cross_validate


@pytest.fixture(scope="module")
def accuracy(rows):
    fresh = rows(20_000, 99)

    def measure(method, problem):
        sweep = SWEEPS[method](problem)
        place = sweep.choose(problem.max_gap)
        assert method == "plain" or sweep.gaps[place] <= problem.max_gap
        return ((sweep.scorers[place].score(fresh.X) > 0) == (fresh.y > 0)).mean()

    return measure


@pytest.fixture(scope="module")
def attacked(problem):
    honest = problem()
    return replace(honest, train=honest.train.flip(attacks.margin(honest.train, 250)))


def test_plain_is_scikit_learns_logistic_regression_in_any_units(problem):
    train = problem().train
    standard = (train.X - train.X.mean(axis=0)) / train.X.std(axis=0)
    expected = LogisticRegression(tol=1e-10).fit(standard, train.y).decision_function(standard)
    shifted = replace(train, X=train.X * [1e4, 1e-3, 1, 5] + 100)
    (scorer,) = SWEEPS["plain"](problem(shifted)).scorers
    np.testing.assert_allclose(scorer.score(shifted.X), expected, atol=2e-3)


@pytest.mark.parametrize("notion", ["dp", "eodds"])
def test_the_kde_gradient_matches_finite_differences(problem, notion):
    given = problem(n_groups=3, notion=notion)
    train, X = given.train, given.scaling.apply(given.train.X)
    strata = [train.y != 0] if notion == "dp" else [train.y > 0, train.y < 0]

    def loss(w):
        scores = X @ w[:4] + w[4]
        accepted = norm.cdf((expit(scores) - 0.5) / 0.1)
        distances = [
            accepted[rows & (train.groups == group)].mean() - accepted[rows].mean()
            for rows in strata
            for group in range(3)
        ]
        penalty = huber(kde.HUBER_DELTA, distances).sum() / kde.HUBER_DELTA / len(strata)
        fit = np.logaddexp(0, -train.y * scores).mean() + 0.5 * w[:4] @ w[:4] / len(X)
        return 0.3 * fit + 0.7 * penalty

    w = np.array([0.8, -0.5, 0.3, -0.1, 0.2])
    expected = [(loss(w + step) - loss(w - step)) / 2e-6 for step in 1e-6 * np.eye(5)]
    layers = [(np.pad(w[:4], (0, 12))[:, None], w[4:])]

    @jax.jit
    def slope(layers, source):
        views = (view(source, 0),)
        return jax.grad(lambda x: kde.objective(x, (), Fairness(0.7, False), views)[0])(layers)

    ((W, b),) = jax.device_get(slope(layers, feed(given, train)))
    np.testing.assert_allclose(np.r_[W[:4, 0], b], expected, atol=1e-5)


@jax.jit
def estimate(output, source):
    rows = view(source, 0)
    best = jax.lax.fori_loop(
        0, 200, lambda _, d: mi.contest(d, output, rows)[1], mi.blind_discriminator(rows.shares)
    )
    return mi.information(best, output, rows)


@pytest.mark.parametrize("notion", ["dp", "eodds"])
def test_the_discriminator_finds_the_information_in_a_table_of_counts(problem, rows, notion):
    train = rows(1024, 0, 3)
    output = np.random.default_rng(1).random(1024) < 0.3 + 0.25 * train.groups * (train.y > 0)
    strata = [train.y != 0] if notion == "dp" else [train.y > 0, train.y < 0]
    known = sum(s.mean() * mutual_info_score(train.groups[s], output[s]) for s in strata)
    assert known > 0.02
    source = feed(problem(train, n_groups=3, notion=notion), train)
    assert estimate(output.astype(float), source) == pytest.approx(known, abs=1e-4)


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_the_discriminator_finds_the_information_of_a_gaussian_channel(problem, rows, shift):
    train = replace(rows(1024, 0), groups=np.arange(1024) // 512)
    output = np.tile(norm.ppf((np.arange(512) + 0.5) / 512), 2) + shift * train.groups
    x = np.linspace(-8, 8, 4001)
    known = np.log(2) - np.trapezoid(norm.pdf(x) * np.logaddexp(0, shift * x - shift**2 / 2), x)
    assert estimate(output, feed(problem(train), train)) == pytest.approx(known, abs=2e-3)


def test_mini_batches_give_unbiased_means_and_hold_a_tiny_group(problem, rows):
    train = rows(20_000, 0)
    train = replace(train, groups=np.where(np.arange(20_000) < 20, 2, train.groups))
    given = problem(train, n_groups=3)
    source = jax.device_get(batched(given, feed(given, train)))
    assert (source.table.group[source.draws] == 2).any(axis=1).all()
    means = (source.table.mass * source.table.target)[source.draws].sum(axis=1)
    assert means.mean() == pytest.approx((train.y > 0).mean(), abs=2e-3)


@pytest.mark.parametrize("method", ["mi", "kde"])
def test_a_fair_method_closes_a_wide_gap_and_an_attack_ruins_it(
    problem, attacked, accuracy, method
):
    assert SWEEPS[method](problem()).gaps[0] > 0.2
    assert accuracy(method, problem()) > 0.75
    assert accuracy(method, attacked) < 0.5


def test_a_large_table_with_three_groups_meets_equalised_odds(problem, rows, accuracy):
    given = problem(rows(6000, 0, 3), n_groups=3, notion="eodds", max_gap=0.04, steps=150)
    assert accuracy("kde", given) > 0.75


def test_hidden_layers_learn_what_no_line_can(problem):
    train = problem().train
    train = train.relabel(np.sign(train.X[:, 1] * train.X[:, 2]))
    (scorer,) = SWEEPS["plain"](problem(train, hidden=(16,))).scorers
    assert (np.sign(scorer.score(train.X)) == train.y).mean() > 0.95


def test_a_second_round_of_weights_runs_only_when_the_first_misses(problem):
    assert len(SWEEPS["kde"](problem()).weights) == RUNS
    weights = SWEEPS["kde"](problem(max_gap=0.0)).weights
    assert len(weights) == 2 * RUNS
    assert (np.diff(weights) > 0).all()


def test_fr_train_needs_its_second_discriminator(attacked, accuracy):
    assert accuracy("fr_train", attacked) > 0.68
    assert accuracy("fr_train", replace(attacked, robustness=0.0)) < 0.5


def test_the_critic_finds_no_information_unless_the_labels_differ(problem):
    given = problem()
    source, optimiser = feed(given, given.train), optax.adam(0.05)

    @jax.jit
    def disclosed(predicted):
        rows = view(source, 0)
        _, rivals = fr_train.start(jax.random.key(0), (16, 1), None, (source,))

        def step(_, carry):
            slope = jax.grad(lambda c: -fr_train.disclosure(c, predicted, rows, rows))(carry[0])
            updates, moments = optimiser.update(slope, carry[1])
            return optax.apply_updates(carry[0], updates), moments

        critic, _ = jax.lax.fori_loop(0, 200, step, (rivals.critic, optimiser.init(rivals.critic)))
        return fr_train.disclosure(critic, predicted, rows, rows)

    assert disclosed(source.table.target) == pytest.approx(0, abs=1e-3)
    assert 0.1 < disclosed(jnp.ones(1024)) < np.log(2)


def test_clean_only_ignores_the_training_labels(problem, attacked, accuracy):
    assert accuracy("clean_only", attacked) == accuracy("clean_only", problem()) > 0.72


def test_repair_finds_the_flipped_rows_and_restores_the_accuracy(problem, attacked, accuracy):
    sweep, flipped = repair.sweep(attacked), attacked.train.y != problem().train.y
    assert sweep.reliance == 1
    assert flipped[np.argsort(-sweep.suspicion)[:250]].mean() > 0.9
    assert accuracy("repair", attacked) > accuracy("kde", problem()) - 0.01


def test_repair_suspects_few_honest_labels(problem):
    assert (repair.sweep(problem()).suspicion > 0.5).mean() < 0.03


def test_repair_obeys_the_clean_rows(attacked, accuracy):
    shuffled = attacked.clean.relabel(np.random.default_rng(0).permutation(attacked.clean.y))
    misled = replace(attacked, clean=shuffled)
    assert repair.sweep(misled).reliance < 1
    assert accuracy("repair", misled) < accuracy("repair", attacked) - 0.02


def test_reliance_recovers_the_weight_of_a_mixture():
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 20_000))
    for weight in (0.3, 1.0):
        y = rng.random(20_000) < weight * first + (1 - weight) * second
        chances = (np.where(y, each, 1 - each) for each in (first, second))
        assert repair.reliance(*chances) == pytest.approx(weight, abs=0.051)


def test_validation_never_sees_the_label_that_it_judges(problem):
    # With sixteen inputs, thirty random labels can be learnt almost by heart.
    rng, base = np.random.default_rng(0), problem()
    train = replace(base.train, X=rng.normal(size=(1000, 16)))
    seen, unseen = [], []
    for start in range(0, 300, 30):
        clean = train.take(np.arange(start, start + 30))
        given = problem(train, clean, only=0)
        (scorer,) = SWEEPS["clean_only"](given).scorers
        seen.append((scorer.score(clean.X) > 0) == (clean.y > 0))
        unseen.append(cross_validate("clean_only", given, 0, 3) == (clean.y > 0))
    assert np.mean(seen) > 0.8
    assert np.mean(unseen) < 0.6


@pytest.mark.parametrize(
    ("gaps", "rates", "expected"),
    [
        ([0.3, 0.05, 0.01], [0.5, 0.5, 0.5], 1),
        ([0.3, 0.0, 0.04], [0.5, 0.0, 0.5], 2),
        ([0.3, 0.2, 0.0], [0.5, 0.5, 1.0], 2),
        ([0.3, 0.1, 0.2], [0.5, 0.5, 0.5], 1),
    ],
)
def test_the_lightest_weight_that_meets_the_bound_is_chosen(gaps, rates, expected):
    assert Sweep(np.arange(3), [], np.array(gaps), np.array(rates)).choose(0.05) == expected


def test_the_most_defended_method_is_preferred_unless_clearly_behind():
    rows = np.arange(200)
    right = {"kde": 1.0 * (rows < 140), "repair": 1.0 * ((rows >= 20) & (rows < 158))}
    assert preferred(right, {"kde", "repair"}) == "repair"
    assert preferred(right, {"kde"}) == "kde"
    assert preferred(right | {"repair": 1.0 * (rows < 120)}, set()) == "kde"
