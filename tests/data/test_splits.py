import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadfair import InputError
from steadfair.data.dataset import Dataset, Labels, Table
from steadfair.data.frames import as_categories
from steadfair.data.splits import make_folds, make_split

quick = settings(max_examples=25, derandomize=True, deadline=None)
seeds = st.integers(0, 10_000)


def dataset(seed, rows=400):
    rng = np.random.default_rng(seed)
    columns = {
        "day": rng.integers(0, 60, rows).astype(float),
        "person": as_categories(rng.integers(0, rows // 3, rows)),
        "marked": (rng.random(rows) < 0.1).astype(float),
    }
    y, groups = rng.choice([-1.0, 1.0], rows), rng.integers(0, 2, rows)
    labels, table = Labels("yes", "no", ["yes"], ["no"]), Table(columns, np.arange(rows))
    return Dataset(table, [], "onehot", y, groups, ["a", "b"], labels, {"target": "y"})


@quick
@given(seeds, st.sampled_from([{}, {"time": "day"}, {"person": "person"}]))
def test_rows_that_an_outside_model_saw_never_test_or_validate(seed, way):
    data = dataset(seed)
    if "time" in way:
        with pytest.raises(InputError, match="has seen the future"):
            make_split(data, seed=seed, seen=["marked"], **way)
        data.table["marked"][data.table["day"] > 20] = 0
    split = make_split(data, seed=seed, seen=["marked"], rows=200, **way)
    assert len(split.train) == 200
    every = np.concatenate([split.train, split.test, split.spare])
    assert len(set(every)) == len(every)
    validated = split.train[make_folds(data, split, 3) >= 0]
    assert not data.table["marked"][np.concatenate([split.test, validated])].any()


@quick
@given(seeds)
def test_test_rows_are_later_than_all_training_rows(seed):
    data = dataset(seed)
    split = make_split(data, seed=seed, time="day")
    assert data.table["day"][split.train].max() < data.table["day"][split.test].min()
    assert 80 <= len(split.test) <= 120


@quick
@given(seeds)
def test_a_person_stays_on_one_side_and_in_one_fold(seed):
    data = dataset(seed)
    split, people = make_split(data, seed=seed, person="person"), data.table["person"].codes
    assert not set(people[split.train]) & set(people[split.test])
    fold = make_folds(data, split, 4, skip_first=50)
    assert len(set(zip(people[split.train], fold, strict=True))) == len(set(people[split.train]))


def test_a_smaller_sample_is_part_of_a_larger_with_the_same_test_rows():
    small, large = (make_split(dataset(0), seed=3, rows=rows) for rows in (50, 200))
    np.testing.assert_array_equal(small.train, large.train[:50])
    np.testing.assert_array_equal(small.test, large.test)


def test_too_many_rows_or_one_label_is_refused():
    data = dataset(0)
    with pytest.raises(InputError, match="301 training rows, but 300 remain"):
        make_split(data, seed=0, rows=301)
    data.y[:] = 1
    with pytest.raises(InputError, match="'y' holds only 'yes'"):
        make_split(data, seed=0)
