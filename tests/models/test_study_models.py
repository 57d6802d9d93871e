"""From a table as it is saved, through a study, to `predict` and `export`."""

import stat
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from support import published
from typer.testing import CliRunner

from steadfair import load_model
from steadfair.cli import app


@pytest.fixture
def study(applicants, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, y = applicants()
    frame["email"] = [f"p{at % 40}@example.org" for at in range(len(frame))]
    labelled = frame.assign(repaid=2 * y, sex=np.resize(["f", "m"], len(frame)))
    labelled.to_csv("loans.csv", index=False)
    data = {"path": "loans.csv", "target": "repaid", "favourable": 2, "sensitive": "sex"}

    def study(**keys):
        update = {"kind": "update", "datasets": ["loans"], "folds": 2} | keys
        settings = {"seeds": 1, "datasets": {"loans": data | {"drop": ["email"]}}}
        results = published(settings | {"studies": {"s": update}}, draw=False)
        return {path.stem: path for path in results.glob("s/**/*.skops")}

    return study, frame, 2 * y


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_users_models_keep_their_own_predictions(study):
    study, frame, y = study
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["job", "branch"]
    old = make_pipeline(make_column_transformer(words, (SimpleImputer(), ["children"])), SVC())
    typed = frame.drop(columns="email").astype(
        dict.fromkeys(["job", "branch", "children"], "category")
    )
    new = LGBMClassifier(n_estimators=15, verbose=-1, min_data_per_group=5, n_jobs=1)
    skops.io.dump(old.fit(frame, y), "old.skops")
    skops.io.dump(new.fit(typed, y), "new.skops")
    given = {side: {"file": f"{side}.skops", "trained_on": "none"} for side in ("old", "new")}
    files = study(**given, methods=["naive", "hold"])
    own = {"old": old.predict(frame), "naive": new.predict(typed)}
    assert len(files) >= 3
    for path in files.values():
        saved = load_model(path)
        assert run("predict", path, "loans.csv", "--output", "out.csv").exit_code == 0
        found = pd.read_csv("out.csv").prediction.to_numpy()
        np.testing.assert_array_equal(saved.predict(pd.read_csv("loans.csv")), found)
        shared = own["old"] == own["naive"]
        np.testing.assert_array_equal(found[shared], own["old"][shared])
        np.testing.assert_array_equal(found, own.get(saved.about["method"], found))
        assert saved.holds_rows == (saved.about["method"] != "naive")
        assert not saved.holds_rows or stat.S_IMODE(path.stat().st_mode) == 0o600
        assert b"example.org" not in zipfile.ZipFile(path).read("schema.json")
        assert "`distil`" in run("export", path, "--output", "m.onnx").stderr


def test_every_model_that_a_study_trains_is_exported(study):
    study, frame, _ = study
    old = {"model": "logistic", "rows": 150, "params": {"C": 1}}
    new = {"model": "boosted_trees", "params": {"max_leaf_nodes": 7}, "accept": {"highest": 0.4}}
    files = study(old=old, new=new, methods=["naive", "hold", "blend", "distil"])
    assert len(files) >= 5
    for path in files.values():
        done, saved = run("export", path, "--output", "m.onnx"), load_model(path)
        assert done.exit_code == 0, done.output
        feed = {name: frame[[name]].astype(float).to_numpy() for name in saved.number_columns}
        feed |= {name: frame[[name]].fillna("").to_numpy(object) for name in saved.text_columns}
        (found,) = onnxruntime.InferenceSession(Path("m.onnx")).run(["prediction"], feed)
        np.testing.assert_array_equal(found, saved.predict(frame))
