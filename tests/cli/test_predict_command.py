from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import config, loans, run_steps

from steadfair.models.file import model_bytes

STUDY = config(
    old={"predictions": "production", "trained_on": "none"},
    new={"model": "logistic", "params": {"C": 1}},
    methods=["naive", "hold"],
)
TABLE = loans()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The fitted models, the test rows, and the decisions on them that were evaluated."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("study"))
        TABLE.to_csv("loans.csv", index=False)
        (fit,), (split,) = run_steps(STUDY, "update_fit"), run_steps(STUDY, "split")
    evaluated = {run["method"]: np.where(run["test"], "yes", "no") for run in fit["runs"]}
    assert (evaluated["hold"] != evaluated["naive"]).any()
    return fit["models"], TABLE.iloc[split["test"]], evaluated


@pytest.fixture
def predict(command, study):
    def predict(method, *options, table="table.csv", change=None, exits=0):
        Path("model.skops").write_bytes(model_bytes(study[0][f"dp-{method}"] | (change or {})))
        return command(
            "predict", "model.skops", table, "--output", "out.csv", *options, exits=exits
        )

    study[1].to_csv("table.csv", index=False)
    return predict


@pytest.mark.parametrize("method", ["naive", "hold"])
def test_the_table_is_copied_with_the_evaluated_predictions(predict, study, method):
    assert not predict(method).stderr
    header, *lines = Path("table.csv").read_text().splitlines()
    rows = [f"{line},{label}" for line, label in zip(lines, study[2][method], strict=True)]
    assert Path("out.csv").read_text().splitlines() == [f"{header},prediction", *rows]


@pytest.mark.parametrize("name", ["european.csv", "t.xlsx", "t.parquet"])
@pytest.mark.parametrize("method", ["naive", "hold"])
def test_a_table_saved_another_way_needs_no_label_or_group(predict, study, name, method):
    table = study[1][["production", "town", "debt", "income"]]
    table = table.assign(town=table.town.str.upper()).set_axis(
        ["live", "Town", "debt", "income"], axis=1
    )
    table.to_csv("european.csv", sep=";", decimal=",")
    table.to_excel("t.xlsx")
    table.to_parquet("t.parquet")
    predict(method, "--old", "live", table=name)
    found = pd.read_csv("out.csv", sep=";" if name == "european.csv" else ",")
    assert found.prediction.tolist() == study[2][method].tolist()


def test_new_categories_and_empty_cells_are_predicted_with_a_note(predict):
    Path("table.csv").write_text("id,town,debt,income\n1,Cedar,,90\n2,Alder,,10\n3,,,\n")
    notes = predict("naive").stderr
    assert pd.read_csv("out.csv").prediction.tolist()[:2] == ["yes", "no"]
    assert "not seen in training: 'Cedar'" in notes
    assert "'debt' is empty in every row" in notes
    assert "no input at all: 1, the first being row 4" in notes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("town,debt,production\nAlder,1,yes", "no column 'income'"),
        ("town,debt,income\nAlder,1,2", "no column 'production'"),
        ("town,debt,income,production\nAlder,1,high,no", "row 2: 'high' is not a number"),
        ("town,debt,income,production\nAlder,1,2,0.7", "holds '0.7' in row 2"),
        ("town,debt,income,production,Prediction\nAlder,1,2,no,no", "with --column"),
    ],
)
def test_bad_tables(predict, text, words):
    Path("table.csv").write_text(text)
    assert words in predict("hold", exits=2).stderr
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format_version": 99}, "format version 99"),
        ({"format": "other"}, "not a steadfair model"),
        ({"rule": {"kind": "trained", "encoder": []}}, "is damaged"),
    ],
)
def test_models_that_cannot_be_used(predict, change, words):
    assert words in predict("naive", change=change, exits=2).stderr


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_cut_off_model_file(command, study, kept):
    content = model_bytes(study[0]["dp-hold"])
    Path("model.skops").write_bytes(content[: int(kept * len(content))])
    result = command("predict", "model.skops", "loans.csv", "--output", "out.csv", exits=2)
    assert "model.skops is damaged" in result.stderr
