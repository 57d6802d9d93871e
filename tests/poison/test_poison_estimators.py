import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from steadfair import (
    FRTrainClassifier,
    InputError,
    KDEFairClassifier,
    LabelRepairClassifier,
    MIFairClassifier,
)
from steadfair.poison import attacks

DEFENCES = [FRTrainClassifier, LabelRepairClassifier]
CLASSIFIERS = [MIFairClassifier, KDEFairClassifier, *DEFENCES]
NAMES = np.array(["south", "north"])


def words(y):
    return np.where(y > 0, "approve", "refuse")


def arguments(classifier, train, clean):
    given = {"X": train.X, "y": words(train.y), "sensitive_features": NAMES[train.groups]}
    trusted = {
        "X_clean": clean.X,
        "y_clean": words(clean.y),
        "sensitive_clean": NAMES[clean.groups],
    }
    return given | trusted if classifier in DEFENCES else given


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_scikit_learns_checks(classifier):
    results = check_estimator(classifier())
    assert sum(each["status"] == "passed" for each in results) > 45


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_the_reported_gap_is_that_of_the_predictions(rows, classifier):
    train = rows(1000, 0)
    model = classifier(0.03, favourable="approve").fit(**arguments(classifier, train, rows(100, 1)))
    accepted = pd.Series(model.predict(train.X) == "approve")
    assert model.train_gap_ == pytest.approx(np.ptp(accepted.groupby(train.groups).mean()))
    assert model.train_gap_ <= 0.03
    assert model.score(train.X, words(train.y)) > 0.72
    assert ((model.predict_proba(train.X)[:, 0] > 0.5) == accepted).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_groups_and_clean_rows_pass_through_a_pipeline_and_a_search(rows, classifier):
    honest, defends = rows(1500, 0), classifier in DEFENCES
    train = honest.flip(attacks.margin(honest, 370)) if defends else honest
    pipeline = make_pipeline(
        FunctionTransformer(lambda X: 100 - X),
        classifier(0.04),
        transform_input=["X_clean"] if defends else None,
    )
    grid = {f"{pipeline.steps[-1][0]}__max_gap": [0.04]}
    folds = [(np.arange(1000), np.arange(1000, 1500))]
    given = arguments(classifier, train, rows(100, 1))

    def fair_and_right(model, X, _):
        assert 0 < model[-1].train_gap_ <= 0.04
        return model.score(X, words(honest.y[1000:]))

    search = GridSearchCV(
        pipeline, grid, cv=folds, scoring=fair_and_right, refit=False, error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(given.pop("X"), given.pop("y"), **given)
    assert search.cv_results_["mean_test_score"][0] > 0.65


def test_suspicion_follows_the_rows_of_x_and_groups_match_by_name(rows):
    honest, clean = rows(1000, 0), rows(100, 1)
    flipped = attacks.margin(honest, 100, honest.groups == 0)
    given = arguments(LabelRepairClassifier, honest.flip(flipped), clean)
    given["sensitive_clean"] = np.char.upper(given["sensitive_clean"])
    model = LabelRepairClassifier().fit(**given)
    assert np.isin(np.argsort(-model.suspicion_)[:100], flipped).mean() > 0.85


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_clean": None}, "together"),
        ({"sensitive_clean": None}, "if and only if"),
        ({"sensitive_clean": ["west"] * 100}, "the group 'west'"),
        ({"y_clean": ["approve"] * 100}, "both classes"),
        ({"y_clean": ["maybe"] * 100}, "y_clean holds 'maybe'"),
        ({"y_clean": ["approve"] * 99}, "y_clean has 99"),
        ({"X_clean": np.zeros((100, 2))}, "X_clean cannot be used"),
    ],
)
def test_bad_clean_rows_are_refused(rows, change, message):
    given = arguments(FRTrainClassifier, rows(1000, 0), rows(100, 1))
    with pytest.raises(InputError, match=message):
        FRTrainClassifier().fit(**given | change)


@pytest.mark.parametrize(
    "setting",
    [{"max_gap": np.nan}, {"notion": "odds"}, {"hidden": [0]}, {"steps": 1.5}, {"robustness": 2}],
)
def test_bad_settings_are_refused(rows, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        FRTrainClassifier(**setting).fit(**arguments(None, rows(50, 0), rows(50, 1)))


def test_what_would_pass_in_silence_is_warned_of(rows):
    train, clean = rows(1000, 0), rows(100, 1)
    given = arguments(LabelRepairClassifier, train, clean)
    with pytest.warns(UserWarning, match="transform_input"):
        LabelRepairClassifier().fit(**given | {"X_clean": clean.X + 100})
    given = arguments(KDEFairClassifier, train, clean)
    with pytest.warns(UserWarning, match="every label is believed"):
        assert LabelRepairClassifier().fit(**given).suspicion_ is None
    with pytest.warns(UserWarning, match="constant"):
        assert KDEFairClassifier().fit(**given | {"X": np.zeros((1000, 4))}).constant_
    one_sided = {"sensitive_features": np.where(train.y > 0, "north", NAMES[train.groups])}
    with pytest.warns(ConvergenceWarning, match="max_gap"):
        model = KDEFairClassifier(notion="eo", favourable="approve").fit(**given | one_sided)
    assert not model.bound_met_


def test_a_rare_outcome_is_learnt_and_not_taken_for_a_constant():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(4000, 3)), rng.integers(2, size=4000)
    y = X[:, 0] + 0.1 * rng.normal(size=4000) > 2.25
    model = KDEFairClassifier(max_gap=1).fit(X, y, sensitive_features=groups)
    expected = LogisticRegression().fit(X, y).predict(X)
    assert model.predict(X)[y].mean() > expected[y].mean() - 0.05 > 0.5
    assert not model.constant_
