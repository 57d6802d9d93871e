import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import config, loans, run_steps, runs_of

from steadfair import InputError, audit_update, load_model
from steadfair.models.file import model_bytes
from steadfair.update.updater import METHODS

COLUMNS = {
    "old": {"predictions": "production", "trained_on": "marked"},
    "new": {"predictions": "candidate", "scores": "score", "trained_on": "none"},
    "methods": ["naive", "hold"],
}
GAUSSIAN = {"model": "rbf_svm", "grid": {"C": [1, 10], "gamma": [0.1]}}
TREES = {"params": {"max_iter": 10}, "grid": {"max_leaf_nodes": [7]}, "model": "boosted_trees"}
LIGHTGBM = {"model": "lightgbm.LGBMClassifier", "params": {"n_estimators": 10, "verbose": -1}}
STUDIES = {
    "linear": {"methods": list(METHODS), "notions": ["dp", "eo"]},
    "linear to Gaussian": {"new": GAUSSIAN, "search": "refine"},
    "Gaussian": {"old": GAUSSIAN | {"rows": 60}, "new": GAUSSIAN, "select": {"tolerance": 0.1}},
    "trees": {"new": TREES, "methods": ["weighted", "hold"], "split": {"time": "day"}},
    "LightGBM": {"new": LIGHTGBM, "methods": ["weighted"], "split": {"person": "person"}},
    "cross-fitted old": {"old": {"model": "logistic", "features": "income"}, "methods": "hold"},
    "columns": COLUMNS,
}


def saved(tree):
    Path("model.skops").write_bytes(model_bytes(tree))
    return load_model("model.skops")


def check_saved_models(settings, table):
    """Each row of runs.csv is the audit of its saved model on the raw test rows."""
    (split,), (fit,) = run_steps(settings, "split"), run_steps(settings, "update_fit")
    test = table.iloc[split["test"]]
    old = saved(fit["models"]["old"]).predict(test)
    runs = runs_of(settings).set_index(["notion", "method"])
    assert fit["runs"]
    for run in fit["runs"]:
        new = saved(fit["models"][f"{run['notion']}-{run['method']}"]).predict(test)
        np.testing.assert_array_equal(new == "yes", run["test"])
        audit = audit_update(
            test["repaid"].to_numpy(),
            old,
            new,
            sensitive_features=test["region"].to_numpy(),
            notion=run["notion"],
            favourable="yes",
        )
        row = runs.loc[run["notion"], run["method"]]
        assert row["accuracy"] == pytest.approx((new == test["repaid"]).mean())
        assert row["unfair_regression"] == pytest.approx(audit.unfair_regression.value)
        assert row["accuracy"] > 0.7


@pytest.mark.parametrize("name", STUDIES)
def test_saved_models_give_the_evaluated_predictions(project, name):
    check_saved_models(config(**STUDIES[name]), loans())


def test_a_model_from_a_file_is_repaired(project):
    other = loans(seed=1)
    coding = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(coding, LogisticRegression())
    skops.io.dump(model.fit(other[["town", "income", "debt"]], other["repaid"]), "new.skops")
    settings = config(new={"file": "new.skops", "trained_on": "none"}, methods=["hold", "blend"])
    check_saved_models(settings, loans())
    test = loans().iloc[run_steps(settings, "split")[0]["test"]]
    naive = runs_of(settings).set_index("method").loc["naive"]
    assert naive["accuracy"] == pytest.approx(model.score(test, test["repaid"]))


def test_a_model_from_a_file_gets_categories_as_it_learnt_them(project):
    table = loans().assign(town=lambda frame: frame["town"].map({"Alder": " Alder", "Birch": "NA"}))
    table.assign(owner=table["debt"] < 20).to_csv("loans.csv", index=False)
    read, inputs = pd.read_csv("loans.csv"), ["town", "owner", "income"]
    coding = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town", "owner"]), remainder="passthrough"
    )
    model = make_pipeline(coding, LogisticRegression()).fit(read[inputs], read["repaid"])
    skops.io.dump(model, "old.skops")
    settings = config(old={"file": "old.skops", "trained_on": "none"})
    (split,), (old,) = run_steps(settings, "split"), run_steps(settings, "update_old")
    expected = model.decision_function(read[inputs].iloc[split["test"]])
    np.testing.assert_allclose(old["test"]["score"], expected)


def test_models_that_predict_0_and_1_for_other_labels(project):
    from lightgbm import LGBMClassifier

    table = loans().rename(columns={"debt": "own debt"})
    table["production"] = (table["production"] == "no").astype(int)
    table.to_csv("loans.csv", index=False)
    X = table[["own debt", "income", "town"]].astype({"town": "category"})
    model = LGBMClassifier(n_estimators=10, verbose=-1).fit(X, 1 * (table["repaid"] == "yes"))
    skops.io.dump(model, "new.skops")
    old = {"predictions": "production", "favourable": 0, "trained_on": "none"}
    new = {"file": "new.skops", "trained_on": "none"}
    with pytest.raises(InputError, match="name its favourable class"):
        runs_of(config(dataset={"features": "income"}, old=old, new=new))
    settings = config(
        dataset={"features": "income"}, old=old, new=new | {"favourable": 1}, methods="hold"
    )
    check_saved_models(settings, table)
    (split,), (fit,) = run_steps(settings, "split"), run_steps(settings, "update_fit")
    np.testing.assert_array_equal(fit["runs"][0]["test"], model.predict(X.iloc[split["test"]]))


def test_a_repair_that_only_copies_the_old_model_is_not_released(project):
    table = loans(4000)
    table.assign(score=np.random.default_rng(0).random(4000)).to_csv("loans.csv", index=False)
    new = {"scores": "score", "trained_on": "none"}
    (study,) = run_steps(config(**COLUMNS | {"new": new}, max_gap=0.1))
    verdict = json.loads(study["texts"]["upgrade/loans/verdict.json"])
    assert [run["verdict"] for run in study["runs"] if run["method"] == "hold"] == ["pass"]
    assert (verdict["method"], verdict["verdict"], verdict["worthwhile"]) == (
        "naive",
        "fail",
        False,
    )


def plain(tree):
    return json.dumps(tree, default=lambda array: array.tolist())


@pytest.mark.parametrize("name", ["linear", "Gaussian", "columns"])
def test_changing_test_rows_changes_no_model_and_no_choice(project, name):
    def outcome():
        (fit,), runs = run_steps(settings, "update_fit"), runs_of(settings)
        return plain(fit["models"]), runs.filter(regex="^(validation|choice|preferred|train)"), runs

    settings = config(**STUDIES[name], max_gap=0.1)
    models, choices, runs = outcome()
    table, test = loans(), run_steps(settings, "split")[0]["test"]
    other = loans(seed=1).assign(town="Cedar", income=lambda frame: 1000 - frame["income"])
    changed = [column for column in table.columns if column != "marked"]
    table.loc[test, changed] = other.loc[test, changed]
    table.to_csv("loans.csv", index=False)
    models_after, choices_after, runs_after = outcome()
    assert models_after == models
    pd.testing.assert_frame_equal(choices_after, choices)
    assert (runs_after["accuracy"] != runs["accuracy"]).all()


def test_the_old_model_learns_from_its_own_rows_alone(project):
    (split,), (old,) = run_steps(config(), "split"), run_steps(config(), "update_old")
    own = loans()["income"].iloc[split["train"][:100]]
    assert old["rule"]["encoder"][0]["mean"] == pytest.approx(own.mean())
    (tuned,) = run_steps(config(), "update_tune")
    np.testing.assert_array_equal(tuned["fold"] < 0, np.arange(450) < 100)


def test_rows_that_the_old_model_memorised_do_not_turn_a_gain_into_a_loss(project):
    table = loans(2000).assign(marked=lambda frame: frame.index < 1400)
    memory = KNeighborsClassifier(1).fit(table[["income"]][:1400], table["repaid"][:1400])
    table["production"] = memory.predict(table[["income"]])
    assert (table["production"] == table["repaid"]).mean() > 0.8
    table.to_csv("loans.csv", index=False)
    runs = runs_of(config(**COLUMNS)).set_index("method")
    assert runs.loc["old", "accuracy"] < 0.7 < runs.loc["naive", "accuracy"]
    assert runs.loc["naive", "validation_gain"] > 0.1


def test_a_release_names_one_model_with_the_audit_of_that_model(project):
    loans(8000).to_csv("loans.csv", index=False)
    (study,) = run_steps(config(**COLUMNS, max_gap=0.1, select={"keep_gain": 0.7}))
    runs = pd.DataFrame(study["runs"]).set_index("method")
    verdict = json.loads(study["texts"]["upgrade/loans/verdict.json"])
    assert (runs.loc["naive", "verdict"], verdict["verdict"]) == ("fail", "pass")
    assert verdict["method"] == "hold"
    assert verdict["unfair_regression"]["value"] == runs.loc["hold", "unfair_regression"]
    assert study["copies"] == {"upgrade/loans/final.skops": runs.loc["hold", "model_file"]}


def test_an_update_without_a_gain_is_fitted_and_flagged(project):
    settings = config(
        old={"model": "logistic", "rows": 200}, new={"model": "logistic", "features": "town"}
    )
    assert not runs_of(settings).set_index("method").drop("old")["worthwhile"].any()
    (report,) = run_steps(settings, "report")
    assert "Keep the old model" in report["findings"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": lambda frame: 100 * frame["score"]}, "Scores are probabilities"),
        ({"score": lambda frame: 1 - frame["score"]}, "give 1 minus this column"),
        ({"candidate": lambda frame: frame["score"]}, "'candidate' holds .* must be labels"),
        ({"marked": None}, "marks no labelled row"),
        ({"marked": "yes"}, "that 'marked' leave unmarked"),
    ],
)
def test_columns_that_cannot_be_a_models_outputs(project, change, message):
    loans().assign(**change).to_csv("loans.csv", index=False)
    with pytest.raises(InputError, match=message):
        runs_of(config(**COLUMNS))
