import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from steadfair import FairUpdateClassifier, InputError, audit_update


@pytest.fixture(scope="module")
def world():
    """The second input predicts the label in group a and misleads in b. The old model lacks it."""
    rng = np.random.default_rng(0)
    n = 9000
    b = rng.random(n) < 0.3
    X = np.column_stack([rng.normal(size=(n, 2)), b + rng.normal(0, 0.3, n)])
    y = np.where(X[:, 0] + np.where(b, 0, 2) * X[:, 1] + rng.normal(0, 0.4, n) > 0, "yes", "no")
    old = DecisionTreeClassifier(max_depth=1).fit(X[:500] * [1, 0, 0], y[:500])
    groups = np.where(b, "b", "a")
    return old, (X[500:4500], y[500:4500], groups[500:4500]), (X[4500:], y[4500:], groups[4500:])


def fitted(world, method, **settings):
    old, (X, y, groups), _ = world
    model = FairUpdateClassifier(LogisticRegression(), old, method, **settings)
    return model.fit(X, y, sensitive_features=groups)


def audited(world, model):
    old, _, (X, y, groups) = world
    return audit_update(y, old.predict(X), model.predict(X), sensitive_features=groups).to_dict()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["weighted", "hold"])
def test_scikit_learn_checks(method):
    old = LogisticRegression(C=0.01) if method == "hold" else None
    check_estimator(FairUpdateClassifier(LogisticRegression(), old, method, folds=2))


def test_naive_is_the_estimator_itself(world):
    _, (X, y, _), (X_test, *_) = world
    expected = LogisticRegression().fit(X, y).predict_proba(X_test)
    np.testing.assert_allclose(fitted(world, "naive").predict_proba(X_test), expected)


@pytest.mark.parametrize("method", ["weighted", "hold"])
def test_mitigations_narrow_the_gap_on_new_rows_and_keep_a_gain(world, method):
    naive, fair = (audited(world, fitted(world, each, keep_gain=0.8)) for each in ("naive", method))
    assert naive["unfair_regression"]["low"] > 0.1
    assert fair["unfair_regression"]["value"] < 0.8 * naive["unfair_regression"]["value"]
    old = naive["accuracy"]["old"]
    assert fair["accuracy"]["new"] - old > 0.7 * (naive["accuracy"]["new"] - old) > 0


def test_weighted_is_the_fit_with_the_weights_that_it_names(world):
    old, (X, y, groups), _ = world
    model = fitted(world, "weighted", keep_gain=0.8)
    assert model.choice_["group"] == "b"
    weights = 1 + model.choice_["extra_weight"] * ((groups == "b") & (old.predict(X) == y))
    expected = LogisticRegression().fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(model.estimator_.coef_, expected.coef_)


def test_old_predictions_stand_in_for_the_old_model(world):
    old, (X, y, groups), (X_test, *_) = world
    model = FairUpdateClassifier(LogisticRegression(), method="hold")
    model.fit(X, y, sensitive_features=groups, y_old=old.predict(X))
    expected = fitted(world, "hold").predict(X_test)
    np.testing.assert_array_equal(model.predict(X_test, y_old=old.predict(X_test)), expected)
    with pytest.raises(InputError, match="y_old"):
        model.predict(X_test)


def test_the_favourable_class_may_be_the_lesser(world):
    _, _, (X, *_) = world
    naive, hold = (fitted(world, method, favourable="no") for method in ("naive", "hold"))
    np.testing.assert_array_equal(naive.predict(X), fitted(world, "naive").predict(X))
    held = hold.predict(X) != naive.predict(X)
    assert held.any() and (hold.predict(X) == world[0].predict(X))[held].all()


def test_grid_search_over_a_pipeline_keeps_the_old_model_and_routes_groups(world):
    old, (X, y, groups), _ = world
    fair = FairUpdateClassifier(LogisticRegression(), old, "hold")
    assert clone(fair).old_model is old
    grid = {"fairupdateclassifier__keep_gain": [0.8, 0.9]}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(make_pipeline(FunctionTransformer(), fair), grid, cv=2)
        search.fit(X, y, sensitive_features=groups)
    assert search.best_estimator_[-1].choice_["penalties"]["b"] > 0


@pytest.mark.parametrize("method", ["weighted", "hold"])
def test_frames_with_text_in_any_column_order(world, method):
    old, (X, y, groups), _ = world
    frame = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "town": np.where(X[:, 2] > 0.5, "p", "q")})
    coding = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    inner = make_pipeline(coding, LogisticRegression())
    model = FairUpdateClassifier(inner, None, method, extra_weights=[1], folds=2)
    model.fit(frame, y, sensitive_features=groups, y_old=old.predict(X))
    first, second = (model.predict(f, old.predict(X)) for f in (frame, frame[["town", "v", "u"]]))
    np.testing.assert_array_equal(first, second)
    assert (first == y).mean() > old.score(X, y)


def test_hold_does_not_read_a_group_column_that_the_pipeline_drops(world):
    old, (X, y, groups), _ = world
    frame = pd.DataFrame(X, columns=list("uvw")).assign(
        group=groups, id=[f"r{n}" for n in range(len(y))]
    )
    inner = make_pipeline(
        make_column_transformer(("passthrough", list("uvw"))), LogisticRegression()
    )
    model = FairUpdateClassifier(inner, method="hold")
    before = old.predict(X)
    model.fit(frame, y, sensitive_features=groups, y_old=before)
    assert model.choice_["penalties"]["b"] > 0 and len(model.repair_.group_weights) == 3
    changed = model.predict(frame.assign(group=groups[::-1]), before)
    np.testing.assert_array_equal(changed, model.predict(frame, before))


def test_a_pipeline_takes_weights_with_routing_on_and_approved_is_favourable(world):
    old, (X, y, groups), _ = world
    y, before = (np.where(each == "yes", "approved", "denied") for each in (y, old.predict(X)))
    inner = make_pipeline(FunctionTransformer(), LogisticRegression())
    model = FairUpdateClassifier(inner, notion="eo", extra_weights=[0.25, 1], keep_gain=0.5)
    with sklearn.config_context(enable_metadata_routing=True):
        model.fit(X, y, sensitive_features=groups, y_old=before)
    assert (model.favourable_, model.choice_["group"]) == ("approved", "b")


def test_rows_that_the_old_model_memorised_do_not_validate(world):
    _, (X, y, groups), _ = world
    seen = np.arange(len(y)) < 3000
    old = KNeighborsClassifier(1).fit(X[seen, :1], y[seen]).predict(X[:, :1])
    model = FairUpdateClassifier(LogisticRegression(), method="naive")
    with pytest.warns(UserWarning, match="does not beat the old model"):
        model.fit(X, y, sensitive_features=groups, y_old=old)
    model.fit(X, y, sensitive_features=groups, y_old=old, trained_on=seen)
    assert model.validation_["gain"] > 0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "weigted"}, "Did you mean 'weighted'"),
        ({"keep_gain": 90}, "from 0 to 1"),
        ({"estimator": KNeighborsClassifier()}, "takes no sample weights"),
        ({"grid": {"C": []}}, "no values for 'C'"),
        ({"old_model": np.ones(3)}, "as y_old"),
        ({"old_model": None}, "no old model"),
    ],
)
def test_bad_settings(world, settings, message):
    old, (X, y, groups), _ = world
    model = FairUpdateClassifier(LogisticRegression(), old).set_params(**settings)
    with pytest.raises(InputError, match=message):
        model.fit(X, y, sensitive_features=groups)
