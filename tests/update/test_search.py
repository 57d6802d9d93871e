from pathlib import Path

import numpy as np
import pytest
from svm.svm_reference import table

from steadfair.data.plan import plan_data
from steadfair.update.grid import Grid, lattice
from steadfair.update.learners import SVMLearner
from steadfair.update.search import Rows, Tried, WeightSearch, search_plain
from steadfair.workflow.config import load_config

CONFIGS = Path(__file__).parents[2] / "config"
VALUES = (10 ** np.arange(-4, 3.1, 0.25)).tolist()
METRIC = "balanced_accuracy"
AIMS = [("weighted", "dp"), ("weighted", "eo")]


@pytest.fixture(scope="module")
def rows():
    X, y = table("plain", rows=200)
    return Rows(X, y, (X[:, 1] > 0.5).astype(int), X[:, 0] > 0.5, np.arange(200) % 3)


def plain(learner, rows, refine_by):
    return Tried.counted(*search_plain(learner, rows.X, rows.y, rows.fold, refine_by), rows.ledger)


def names(tried):
    return [tuple(row) for row in np.column_stack(list(vars(tried.candidates).values()))]


def test_refine_finds_the_best_score_among_a_part_of_the_grid(rows):
    learner = SVMLearner(Grid({"C": VALUES, "gamma": VALUES}, {}), seed=0)
    whole, refined = plain(learner, rows, None), plain(learner, rows, METRIC)
    assert len(set(names(refined))) == len(names(refined)) < len(names(whole)) / 2
    assert refined.tally.scores(METRIC).max() == whole.tally.scores(METRIC).max() > 0.6


@pytest.mark.parametrize("grid", [Grid({"C": VALUES}, {}), Grid({}, {"C": 1.0})])
def test_refined_weights_are_a_part_of_the_exhaustive_ones_with_the_same_counts(rows, grid):
    learner = SVMLearner(grid, seed=0)
    search, start = WeightSearch(learner, rows, AIMS, VALUES), plain(learner, rows, METRIC)
    both = zip(search.exhaustive(lattice(grid.shape)), search.refine(start, METRIC), strict=True)
    for (whole, refined), (_, notion) in zip(both, AIMS, strict=True):
        counts = dict(zip(names(whole), whole.tally.right, strict=True))
        assert len(set(names(refined))) == len(names(refined)) < len(counts)
        np.testing.assert_equal(refined.tally.right, [counts[name] for name in names(refined)])
        assert refined.tally.gaps(notion).min() < start.tally.gaps(notion).max()


def test_refining_one_notion_does_not_depend_on_the_other(rows):
    learner = SVMLearner(Grid({"C": VALUES, "gamma": VALUES}, {}), seed=0)
    start = plain(learner, rows, METRIC)
    together = WeightSearch(learner, rows, AIMS, VALUES).refine(start, METRIC)[1]
    (alone,) = WeightSearch(learner, rows, AIMS[1:], VALUES).refine(start, METRIC)
    np.testing.assert_equal(alone.to_tree(), together.to_tree())


def weight_jobs(study, dataset, **changes):
    config = load_config([CONFIGS / "thesis.yaml"], {"studies": {study: changes}})
    data = plan_data(dataset, config.datasets[dataset], [config.studies[study]])
    (evaluate,) = config.studies[study].jobs(data, 0)
    return evaluate.upstream("fit")[0].upstream("weights")


def test_only_long_searches_are_split_and_the_split_ignores_the_notions():
    assert len(weight_jobs("linear", "adult")) == len(weight_jobs("gaussian", "german")) == 1
    assert len(weight_jobs("gaussian", "adult", search="refine")) == 1
    both, one = weight_jobs("gaussian", "adult"), weight_jobs("gaussian", "adult", notions=["eo"])
    assert len(both) == len(one) > 4
    assert [job.settings["part"] for job in both] == [[i, len(both)] for i in range(len(both))]


@pytest.mark.parametrize("name", ["thesis-linear.yaml", "thesis-gaussian.yaml"])
def test_the_laptop_configs_follow_the_thesis_protocol(name):
    whole, part = (load_config([CONFIGS / file]) for file in ("thesis.yaml", name))
    assert part.datasets == whole.datasets
    for key, study in part.studies.items():
        assert study.model_copy(update={"search": "exhaustive"}) == whole.studies[key]
        assert study.new.grid["C"] == pytest.approx(VALUES, rel=1e-5)
