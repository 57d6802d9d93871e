"""The study's steps and its section of the report, run in this process."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import LOANS, ROOT, loans, plan, run_steps, runs_of
from typer.testing import CliRunner

from steadfair import InputError
from steadfair.cli import app
from steadfair.models.file import model_bytes
from steadfair.report.parts import StudyResult
from steadfair.report.robust import findings, section
from steadfair.workflow.config import load_config

FAMILIES = {
    "models": ["linear", "kernel", "neural"],
    "kernel": {"C": 10, "gamma": [0.1, 0.3], "landmarks": 30},
    "neural": {"C": 1},
}


def config(seeds=1, **study):
    study = {"kind": "robust", "datasets": ["loans"], "rhos": [0, 0.25], "max_gap": 0.05} | study
    # A study needs a gap to close, and `production` accepts on income.
    data = LOANS | {"sensitive": "production"}
    return {"seeds": seeds, "datasets": {"loans": data}, "studies": {"attack": study}}


def models(settings):
    fits = run_steps(settings, "robust_fit")
    return {name: model for fit in fits for name, model in fit["models"].items()}


def text(tree):
    return json.dumps(tree, default=np.ndarray.tolist)


def result(settings):
    (study,) = run_steps(settings)
    (report,) = plan(settings)["jobs"]["report"].values()
    resolved = report["settings"]["provenance"]["config"]["studies"]["attack"]
    about = run_steps(settings, "prepare")[0]["about"]
    datasets = dict.fromkeys(settings["datasets"], about)
    return StudyResult("attack", resolved, pd.DataFrame(study["runs"]), study["details"], datasets)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("robust")


@pytest.fixture(autouse=True)
def table(folder, monkeypatch):
    """The tests share one folder, and so the cached fits."""
    monkeypatch.chdir(folder)
    table = loans()
    table.to_csv("loans.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({}, None),
        ({"train_rho": 0}, "ferm-dp"),
        ({"max_gap": 1}, "rerm"),
        ({"train_rho": 0, "max_gap": 1}, "erm"),
    ],
)
def test_rferm_becomes_the_simpler_methods(change, same):
    plain, changed = models(config(**FAMILIES)), models(config(**FAMILIES, **change))
    for family in FAMILIES["models"]:
        rule = text(changed[f"{family}-rferm-dp"]["rule"])
        others = ("erm", "rerm", "ferm-dp")
        equal = [name for name in others if text(plain[f"{family}-{name}"]["rule"]) == rule]
        assert equal == ([same] if same else [])


def test_saved_models_predict_what_was_evaluated(table):
    settings = config(**FAMILIES)
    (split,), runs = run_steps(settings, "split"), runs_of(settings).query("rho == 0")
    assert len(runs) == 12
    for name, model in models(settings).items():
        Path("model.skops").write_bytes(model_bytes(model))
        command = ["predict", "model.skops", "loans.csv", "--output", f"{name}.csv"]
        assert CliRunner().invoke(app, command).exit_code == 0
        test = pd.read_csv(f"{name}.csv").iloc[split["test"]]
        (run,) = runs[runs["model_file"].str.endswith(f"-{name}.skops")].itertuples()
        accepted = test["prediction"] == "yes"
        assert run.accuracy == (test["prediction"] == test["repaid"]).mean()
        assert run.positive_rate == accepted.mean()
        assert run.gap == pytest.approx(np.ptp(accepted.groupby(test["production"]).mean()))


def test_each_fair_method_meets_its_bound_at_its_own_radius():
    runs = runs_of(config(**FAMILIES)).query("rho == train_rho")
    assert runs.query("method in ('erm', 'rerm')")["train_gap"].min() > 0.2
    assert runs.query("method in ('ferm', 'rferm')")["train_gap"].max() <= 0.05


def test_test_rows_change_no_model_and_no_choice(table):
    def outcome():
        study = result(settings)
        chosen = findings.preferred(study.records("headlines"), 0.05)
        return text(models(settings)), (chosen.model, chosen.method), study.runs["accuracy"]

    settings = config(**FAMILIES)
    before, (split,) = outcome(), run_steps(settings, "split")
    table.loc[split["test"], ["income", "town", "repaid"]] = [900.0, "Cedar", "no"]
    table.loc[split["test"], "production"] = np.resize(["yes", "no"], len(split["test"]))
    table.to_csv("loans.csv", index=False)
    after = outcome()
    assert after[:2] == before[:2] and not after[2].equals(before[2])


def test_a_new_radius_repeats_no_fit_and_keeps_the_other_rows():
    before, after = config(**FAMILIES), config(**FAMILIES, rhos=[0, 0.1, 0.25])
    for step in ("robust_tune", "robust_fit"):
        assert plan(before)["jobs"][step].keys() == plan(after)["jobs"][step].keys()
    kept = runs_of(after).query("rho != 0.1").reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, runs_of(before))


def test_a_kernel_job_asks_for_the_memory_of_its_matrix():
    def memory(landmarks):
        settings = config(models="kernel", methods="rferm", kernel={"landmarks": landmarks})
        settings["datasets"]["loans"] = {"builtin": "synthetic", "size": 1_000_000}
        (job,) = plan(settings)["jobs"]["robust_fit"].values()
        return job["memory_mb"]

    assert memory(1100) - memory(100) > 750_000 * 1000 * 8 / 1e6


def test_named_columns_alone_move():
    all_numbers, debt = (runs_of(config(methods="erm", movable=m)) for m in ("numeric", "debt"))
    assert debt["robust_accuracy"][1] > all_numbers["robust_accuracy"][1]
    with pytest.raises(InputError, match="Did you mean 'debt'"):
        runs_of(config(movable="dept"))


def test_the_linear_relaxation_is_refused_for_rferm_before_any_job():
    with pytest.raises(InputError, match="radius cancels"):
        plan(config(relaxation="linear"))


def test_the_report_names_a_model_and_compares_each_method():
    study = result(config(seeds=2, notions=["dp", "eodds"]))
    made = section(study)
    opening = made.findings[0].split(". ")[0]
    assert "use the linear rferm model, attack/models/loans/seed0-linear-rferm-dp.skops" in opening
    assert "95% interval" in opening and "a narrower gap" in made.findings[0]
    tables = {table.name: table.cells for table in made.tables}
    assert len(tables["paired"]) == 2 * 5 and set(tables["groups"]["Group"]) == {"yes", "no"}
    means = study.runs.query("rho > 0 and notion == 'dp'").groupby("method")["gap"].mean()
    shown = tables["paired"].set_index(["Notion", "Method", "Baseline"])["Gap − baseline's"]
    assert shown["dp", "rferm", "rerm"].startswith(f"−{means['rerm'] - means['rferm']:.3f} (")
    assert [figure.name for figure in made.figures] == ["accuracy", "gap", "trade-off"]


def test_the_report_says_when_there_is_nothing_to_mend():
    settings = config(max_gap=0.3, methods=["erm", "ferm"], train_rho=0)
    settings["datasets"]["loans"]["sensitive"] = "marked"
    (finding,) = section(result(settings)).findings
    assert "no method improves on ordinary training" in finding and "reaches 0" in finding


def test_the_report_says_when_models_are_constant_and_none_helped():
    made = section(result(config(train_rho=20, movable="all")))
    assert "no method helped" in made.findings[0] and ".skops" not in made.findings[0]
    assert any("constant" in each and "linear rferm" in each for each in made.warnings)


def test_the_report_says_when_a_bound_or_a_gap_is_missing(table):
    settings = config(max_gap=0, methods=["rferm"])
    settings["datasets"]["loans"]["sensitive"] = "marked"
    (split,) = run_steps(settings, "split")
    table.loc[split["train"][:7], "marked"] = "few"
    table.loc[split["train"][7:18], "marked"] = "some"
    table.to_csv("loans.csv", index=False)
    warnings = " ".join(section(result(settings)).warnings)
    assert "could not meet the bound" in warnings and "undefined test gap" in warnings


def test_several_sizes_of_one_table_add_the_generalisation_figure():
    sizes = {"a": 100, "b": 200, "c": 400}
    settings = config(datasets=list(sizes), rows=sizes, methods="ferm", linear={"C": 1})
    settings["datasets"] = dict.fromkeys(sizes, settings["datasets"]["loans"])
    study = result(settings)
    assert section(study).figures[-1].name == "generalisation"
    other = study.datasets | {"c": study.datasets["c"] | {"sha256": "another table"}}
    assert section(replace(study, datasets=other)).figures[-1].name == "trade-off"


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/robust*.yaml")), ids=lambda p: p.stem)
def test_the_shipped_configs_are_valid(path):
    assert {study.kind for study in load_config([path]).studies.values()} == {"robust"}
