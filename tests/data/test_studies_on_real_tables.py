"""What every kind of study does with a slip in its table."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import LOANS, POISON, ROBUST, UPDATE, loans, runs_of

from steadfair import FairUpdateClassifier, InputError

STUDIES = {
    "update": UPDATE | {"methods": ["naive", "hold"], "max_gap": 0.05},
    "robust": ROBUST,
    "poison": POISON | {"rows": None},
}


def run(kind, table, **keys):
    table.to_csv("loans.csv", index=False)
    datasets = {"loans": LOANS | keys}
    return runs_of({"seeds": 1, "datasets": datasets, "studies": {"study": STUDIES[kind]}})


@pytest.mark.parametrize("kind", STUDIES)
def test_a_group_of_one_row_is_refused_or_set_aside(project, kind):
    table = loans().drop(columns="person")
    table.loc[1, "region"] = "south."
    with pytest.raises(InputError, match=r"'south\.' of 'region' has 1 labelled row.*min_group"):
        run(kind, table)
    table.loc[2:31, ["region", "repaid"]] = "west", None
    assert run(kind, table, min_group=30).accuracy.min() > 0.6


def test_an_estimator_refuses_huge_values_by_their_column():
    table = loans(1000)
    X = table[["income", "debt"]].assign(income=table.income.mask(np.arange(1000) < 4, 999999999))
    old = LogisticRegression().fit(X[4:], table.repaid[4:])
    model = FairUpdateClassifier(old_model=old, estimator="logistic")
    with pytest.raises(InputError, match="'income' has 4 huge values"):
        model.fit(X, table.repaid, sensitive_features=table.region)
