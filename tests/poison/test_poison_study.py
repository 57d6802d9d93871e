import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import LOANS, loans, plan, run_steps, runs_of
from typer.testing import CliRunner

from steadfair import InputError
from steadfair.cli import app
from steadfair.data.dataset import Dataset
from steadfair.data.encoder import Encoder
from steadfair.data.splits import Split
from steadfair.models.file import model_bytes
from steadfair.poison import cases
from steadfair.report.parts import StudyResult
from steadfair.report.poison import findings, section

MARGIN = {"kind": "margin", "share": 0.25}
SIMULATED = {"rows": 1000, "attacks": ["none", MARGIN], "clean_shares": [0.1]}


def config(**study):
    study = {"kind": "poison", "datasets": ["loans"], "folds": 2} | study
    return {"datasets": {"loans": LOANS}, "studies": {"tamper": study}}


def result(settings):
    (study,) = run_steps(settings)
    (report,) = plan(settings)["jobs"]["report"].values()
    resolved = report["settings"]["provenance"]["config"]["studies"]["tamper"]
    return StudyResult("tamper", resolved, pd.DataFrame(study["runs"]), study["details"], {})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("poison")


@pytest.fixture
def table(folder, monkeypatch):
    """The tests share one folder, and so the cached fits."""
    monkeypatch.chdir(folder)
    table = loans(1600)
    table.to_csv("loans.csv", index=False)
    return table


@pytest.fixture
def tampered(table):
    """The richest quarter of the untrusted rows that repaid are recorded as not having done so."""
    wrong = (table["marked"] == "no") & (table["repaid"] == "yes") & (table["income"] > 58)
    table = table.assign(repaid=table["repaid"].mask(wrong, "no"), wrong=wrong)
    table.to_csv("loans.csv", index=False)
    return table


def predictions(model):
    Path("model.skops").write_bytes(model_bytes(model))
    Path("out.csv").unlink(missing_ok=True)
    done = CliRunner().invoke(app, ["predict", "model.skops", "loans.csv", "--output", "out.csv"])
    assert done.exit_code == 0, done.output
    return pd.read_csv("out.csv")["prediction"]


def test_each_row_of_the_results_is_what_its_saved_model_predicts(table):
    settings = config(**SIMULATED)
    (split,), (fit,) = run_steps(settings, "split"), run_steps(settings, "poison_fit")
    runs = runs_of(settings)
    assert len(runs) == 12
    for run in runs.itertuples():
        name = Path(run.model_file).stem.removeprefix("seed0-")
        rows = table.assign(accepted=predictions(fit["models"][name]) == "yes")
        train, test = rows.iloc[split["train"]], rows.iloc[split["test"]]
        rates = test.groupby("region")["accepted"].mean()
        assert run.accuracy == (test["accepted"] == (test["repaid"] == "yes")).mean()
        assert run.gap == pytest.approx(np.ptp(rates))
        assert run.disparate_impact == pytest.approx(rates.min() / rates.max())
        assert run.train_gap == pytest.approx(np.ptp(train.groupby("region")["accepted"].mean()))
    attacked = runs[runs["attack"] == "margin"].set_index("method")["accuracy"]
    assert attacked["kde"] < 0.6 < 0.75 < attacked[["clean_only", "fr_train", "repair"]].min()


def as_text(tree):
    return json.dumps(tree, default=np.ndarray.tolist)


def test_test_rows_change_no_model_and_no_choice(table):
    settings = config(**SIMULATED)
    (split,), (before,) = run_steps(settings, "split"), run_steps(settings, "poison_fit")
    accuracy = runs_of(settings)["accuracy"]
    other = loans(1600, seed=5).assign(town="Cedar", debt=lambda rows: 9 * rows["debt"])
    table.iloc[split["test"]] = other.iloc[split["test"]]
    table.to_csv("loans.csv", index=False)
    assert as_text(run_steps(settings, "poison_fit")[0]) == as_text(before)
    assert not runs_of(settings)["accuracy"].equals(accuracy)


def test_figures_do_not_depend_on_the_rest_of_the_config(table):
    alone = runs_of(config(**SIMULATED | {"attacks": [MARGIN], "methods": ["repair"]}))
    assert list(alone["method"]) == ["clean_only", "repair"]
    among = runs_of(config(**SIMULATED)).merge(alone[["attack", "method"]])
    pd.testing.assert_frame_equal(alone.drop(columns="preferred"), among.drop(columns="preferred"))


def flipped(table, attack):
    settings = config(**SIMULATED)
    data = Dataset.from_tree(run_steps(settings, "prepare")[0])
    rows = Split(**run_steps(settings, "split")[0]).train
    train = cases.encoded(data, Encoder.fit(data.table.take(rows), data.inputs, "onehot"), rows)
    found = cases.flips({"name": "it", "share": 0.1} | attack, data, rows, train, 0)
    return table.iloc[rows[found]], table.iloc[rows]


def test_attacks_read_the_tables_own_names(table):
    hit, _ = flipped(table, {"kind": "random", "group": "South", "label": "unfavourable"})
    assert hit[["region", "repaid"]].value_counts().to_dict() == {("south", "no"): 100}
    hit, _ = flipped(table, {"kind": "group_margin", "group": "north"})
    assert list(hit["region"]) == ["north"] * 100
    hit, train = flipped(table, {"kind": "region", "column": "debt", "end": "high"})
    assert sorted(hit["debt"]) == sorted(train["debt"])[-100:]


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"attacks": [{"kind": "margn"}]}, "Did you mean 'margin'"),
        ({"attacks": [{"kind": "margin"}]}, "needs `share`"),
        ({"attacks": [MARGIN | {"group": "north"}]}, "takes no `group`"),
        ({"attacks": [MARGIN | {"kind": "random", "group": "nort"}]}, "Did you mean 'north'"),
        ({"attacks": [{"kind": "group_margin", "share": 0.5, "group": "south"}]}, "can flip from"),
        (
            {"attacks": [MARGIN | {"kind": "region", "column": "town", "end": "low"}]},
            "not a numeric",
        ),
        ({"clean_shares": [0.001]}, "raise the share"),
        ({"trusted": "marked", "attacks": [MARGIN]}, "leave out `attacks`"),
        ({"trusted": "marked", "clean_shares": [0.1]}, "either"),
        ({"trusted": "production", "rows": 12}, "at least 10"),
    ],
)
def test_mistakes_are_explained(table, study, message):
    with pytest.raises(InputError, match=message):
        run_steps(config(**study))


def test_repeated_kinds_of_attack_get_their_own_names(table):
    some = [MARGIN, MARGIN | {"share": 0.1}, {"kind": "decoy", "share": 0.1}]
    some += [MARGIN | {"kind": "random", "group": group} for group in ("north", "south")]
    (job,) = plan(config(attacks=some))["jobs"]["poison_fit"].values()
    names = [attack["name"] for attack in job["settings"]["attacks"]]
    assert names == ["margin-0.25", "margin-0.1", "decoy", "random-0.25-4", "random-0.25-5"]


def test_a_job_asks_for_more_as_its_table_grows():
    def cost(size):
        settings = config() | {"datasets": {"loans": {"builtin": "synthetic", "size": size}}}
        (job,) = plan(settings)["jobs"]["poison_fit"].values()
        return np.array([job["memory_mb"], job["minutes"]])

    assert (cost(30_000_000) > 1.5 * cost(3000)).all()


def test_real_use_ranks_the_tables_own_rows_and_judges_on_trusted_ones(tampered):
    settings = config(trusted="marked", methods=["kde"], test_share=0.2)
    (study,), (split,) = run_steps(settings), run_steps(settings, "split")
    suspects = pd.read_csv(io.StringIO(study["texts"]["tamper/loans/suspects.csv"]))
    named = tampered.iloc[suspects["row"] - 2]  # the header is row 1
    train = tampered.iloc[split["train"]]
    assert sorted(named.index) == sorted(train.index[train["marked"] == "no"])
    assert named[["region", "repaid"]].to_numpy().tolist() == suspects.values[:, 1:3].tolist()
    assert suspects["suspicion"].is_monotonic_decreasing
    assert named["wrong"].iloc[: named["wrong"].sum()].mean() > 0.8

    (run,) = (run for run in study["runs"] if run["preferred"])
    assert study["copies"] == {"tamper/loans/final.skops": run["model_file"]}
    model = run_steps(settings, "poison_fit")[0]["models"][f"dp-{run['method']}"]
    test = tampered.assign(right=predictions(model) == tampered["repaid"]).iloc[split["test"]]
    assert run["accuracy"] == test.loc[test["marked"] == "yes", "right"].mean()
    (sentence,) = section(result(settings)).findings
    assert "tamper/loans/final.skops" in sentence
    assert "tamper/loans/suspects.csv" in sentence


def test_the_section_names_the_model_that_validation_prefers(table):
    study = result(config(**SIMULATED))
    made, runs = section(study), study.runs
    chosen = runs[runs["preferred"] & (runs["attack"] == "none")].iloc[0]
    assert chosen["method"] in ("clean_only", "fr_train", "repair")
    assert f"Use {chosen['method']}" in made.findings[0]
    assert chosen["model_file"] in made.findings[0]
    assert [figure.name for figure in made.figures] == [
        "trade-off-loans-dp",
        "clean-share-loans-dp",
    ]
    assert set(made.tables[-2].cells["Group"]) == {"north", "south"}
    runs["accuracy"] = runs["accuracy"].where(runs["method"] != "kde", 1.0)
    assert f"Use {chosen['method']}" in findings.sentences(study)[0]


def test_the_section_says_what_went_wrong(table):
    study = result(config(**SIMULATED))
    study.runs[["bound_met", "constant", "low"]] = False, True, 0.0
    for pair in study.details[0]["paired"]:
        pair["accuracy"] = {"value": -0.01, "low": -0.03, "high": 0.01}
    text = " ".join(findings.sentences(study) + findings.warnings(study))
    for words in ("no defence beat clean_only.", "reaches 0", "was not met", "are constant"):
        assert words in text
    assert "Use " not in text


def test_a_study_with_one_method_and_no_attack_has_a_section(table):
    made = section(result(config(rows=1000, attacks=["none"], methods=["plain"])))
    assert "No defence could be compared" in made.findings[0]
