import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import config, loans, run_steps

from steadfair import InputError
from steadfair.data.dataset import Dataset
from steadfair.data.encoder import Encoder
from steadfair.data.frames import as_table


def prepared(table=None, **dataset):
    if table is not None:
        table.to_csv("loans.csv", index=False)
    return Dataset.from_tree(run_steps(config(dataset=dataset), "prepare")[0])


def builtin(name):
    settings = config() | {"datasets": {"loans": {"builtin": name}}}
    return Dataset.from_tree(run_steps(settings, "prepare")[0])


def test_adult(project):
    data = builtin("adult")
    assert (len(data), int((data.y > 0).sum()), len(data.inputs)) == (32_561, 7841, 11)
    assert Encoder.fit(data.table, data.inputs, "onehot").numeric.sum() == 5


def test_german_has_its_foreign_workers_the_right_way_round(project):
    data = builtin("german")
    foreign = data.groups == data.group_names.index("foreign")
    assert (foreign.sum(), (data.y[foreign] < 0).sum()) == (37, 4)


def test_sensitive_columns_are_inputs_only_when_asked(project):
    assert prepared().inputs == ["income", "debt", "town"]
    assert prepared(use_sensitive=True).inputs == ["income", "debt", "town", "region"]


def test_rows_without_a_label_or_group_are_counted(project):
    table = loans()
    table.loc[:4, "repaid"] = [None, None, "NA", "NULL", "?"]
    table.loc[5:7, "region"] = None
    about = prepared(table).about
    assert (about["rows"], about["rows_without_label"], about["rows_without_group"]) == (592, 5, 3)


def test_bands_and_intersections(project):
    table = loans()
    banded = prepared(sensitive="income", groups={"rich": "rest", "poor": {"below": 45}})
    np.testing.assert_array_equal(banded.groups == 1, table["income"] < 45)
    assert len(prepared(sensitive=["region", "town"]).group_names) == 4


def test_a_third_label_needs_a_place(project):
    table = loans()
    table.loc[:9, "repaid"] = "late"
    with pytest.raises(InputError, match="'repaid' holds 'late', 'no', 'yes'"):
        prepared(table)
    assert (prepared(table, unfavourable="rest").y[:10] == -1).all()


@pytest.mark.parametrize("identifier", [np.arange(600), [f"id{n}" for n in range(600)]])
def test_an_identifier_is_refused_as_an_input(project, identifier):
    table = loans()[["income", "region", "repaid"]].assign(number=identifier)
    with pytest.raises(InputError, match="'number' looks like an identifier"):
        prepared(table, features=None)


def test_too_many_categories_or_groups_are_refused(project):
    table = loans(3000).assign(town=[f"t{n % 1200}" for n in range(3000)])
    with pytest.raises(InputError, match="1,200 categories; the limit is 1,000"):
        prepared(table)
    with pytest.raises(InputError, match="1,200 groups; the limit is 200"):
        prepared(table, sensitive="town")


def test_the_encoder_agrees_with_scikit_learn_and_learns_from_its_own_rows():
    frame = loans(200)
    frame.loc[::7, "income"] = np.nan
    frame.loc[150:, "town"] = "Cedar"
    table = as_table(frame, {"income": "number", "town": "text"})
    encoder = Encoder.fit(table.take(np.arange(100)), ["income", "town"], "onehot")
    imputer = SimpleImputer(strategy="median").fit(frame[["income"]][:100])
    filled = imputer.transform(frame[["income"]])
    towns = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(frame[["town"]][:100])
    expected = [
        StandardScaler().fit(filled[:100]).transform(filled),
        towns.transform(frame[["town"]]),
    ]
    np.testing.assert_allclose(encoder.transform(table), np.hstack(expected), atol=1e-12)
    codes = encoder.coded().transform(table)[:, 1]
    np.testing.assert_array_equal(codes, frame["town"].map({"Alder": 0, "Birch": 1}))
