"""Real runs of Snakemake."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import yaml
from support import (
    ENVIRONMENT,
    ROOT,
    STEADFAIR,
    config,
    figures,
    loans,
    steadfair,
    three_studies,
    write_project,
)

from steadfair import InputError
from steadfair.workflow.folder import ResultsFolder

COLUMNS = {
    "upgrade": "notion method accuracy balanced_accuracy flip_rate unfair_regression low high "
    "chance verdict",
    "attack": "model notion method rho accuracy robust_accuracy gap train_gap positive_rate",
    "tamper": "notion attack clean_share method accuracy gap train_gap",
}


def settings():
    found = three_studies(seeds=1)
    found["studies"]["upgrade"]["max_gap"] = 0.1
    return found


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("runs") / "a b; c", settings())
    return folder, steadfair(folder, "run", "config.yaml", "--cores", "2").stdout


@pytest.fixture
def copy(finished, tmp_path):
    """Without .snakemake, which the cache must not need."""
    return shutil.copytree(finished[0], tmp_path / "copy", ignore=shutil.ignore_patterns(".snake*"))


def only_update(folder, **change):
    found = settings()
    found["studies"] = {"upgrade": found["studies"]["upgrade"] | change}
    return write_project(folder, found)


def test_a_run_publishes_tables_models_and_its_record(finished):
    folder, printed = finished
    results = folder / "results"
    for study, columns in COLUMNS.items():
        runs = pd.read_csv(results / study / "runs.csv")
        assert {"dataset", "seed", *columns.split()} <= set(runs.columns)
        assert all((results / file).is_file() for file in runs["model_file"])
        assert len(pd.read_csv(results / study / "summary.csv")) == len(runs)
        assert list(results.glob(f"{study}/figures/*.pdf")) and list(
            results.glob(f"{study}/*/*.tex")
        )
        assert f"\n{study}: " in printed
    assert "Report: results/report.html" in printed
    record = json.loads((results / "run.json").read_text())
    assert record["config"]["studies"]["upgrade"]["select"]["keep_gain"] == 0.9
    assert record["libraries"]["pandas"] == pd.__version__
    assert list(record["data"]) == ["loans"]


def test_the_declared_model_predicts_from_the_raw_table(copy):
    method = json.loads((copy / "results/upgrade/loans/verdict.json").read_text())["method"]
    final = copy / "results/upgrade/loans/final.skops"
    evaluated = copy / f"results/upgrade/models/loans/seed0-dp-{method}.skops"
    assert final.read_bytes() == evaluated.read_bytes()
    steadfair(copy, "predict", final, "loans.csv", "--output", "out.csv")
    assert (pd.read_csv(copy / "out.csv")["prediction"] == loans()["repaid"]).mean() > 0.7


def test_plain_snakemake_finds_nothing_left_to_do(copy):
    command = ["snakemake", "-s", ROOT / "Snakefile", "--cores", "1", "--configfile", "config.yaml"]
    done = subprocess.run(command, cwd=copy, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0
    assert "Nothing to be done" in done.stdout + done.stderr


def test_a_removed_study_leaves_the_results_and_users_files_stay(copy):
    (copy / "results/attack/notes.txt").write_text("mine")
    printed = steadfair(only_update(copy, max_gap=None), "run", "config.yaml").stdout
    assert "update_evaluate" in printed and "update_fit" not in printed
    assert [path.name for path in (copy / "results/attack").iterdir()] == ["notes.txt"]
    assert not (copy / "results/tamper").exists() and not list(copy.rglob("final.skops"))
    assert "tamper" not in (copy / "results/report.html").read_text()

    before = figures(copy / "results")
    assert "Deleted 0 " not in steadfair(copy, "prune", "config.yaml").stdout
    assert not list((copy / "results/cache/poison_fit").iterdir())
    (copy / "results/upgrade/runs.csv").unlink()
    assert "update_evaluate" not in steadfair(copy, "run", "config.yaml").stdout
    assert figures(copy / "results") == before


def test_a_failed_run_says_why_and_leaves_no_old_report(copy):
    write_project(copy, config(dataset={"favourable": "yez"}))
    done = steadfair(copy, "run", "config.yaml", check=False)
    assert done.returncode != 0 and "Traceback" not in done.stdout
    assert "names 'yez', but column 'repaid' holds 'no', 'yes'" in done.stdout
    assert {path.name for path in (copy / "results").iterdir()} == {"cache", "logs"}


def test_a_bad_config_starts_no_job(tmp_path):
    (write_project(tmp_path, {}) / "config.yaml").write_text(yaml.safe_dump(config(fold=3)))
    done = steadfair(tmp_path, "run", "--cores", "1", "config.yaml", check=False)
    assert done.returncode != 0 and "Did you mean 'folds'?" in done.stdout
    assert "Traceback" not in done.stdout and not (tmp_path / "results").exists()


def test_a_second_run_in_the_folder_is_refused_and_touches_nothing(copy):
    first, before = ResultsFolder(copy / "results"), figures(copy / "results")
    first.lock()
    done = steadfair(only_update(copy, folds=4), "run", "config.yaml", check=False)
    assert done.returncode != 0 and "Another run is using" in done.stdout
    assert figures(copy / "results") == before


def test_a_job_that_outlived_its_run_publishes_nothing(tmp_path):
    folder = ResultsFolder(tmp_path)
    folder.lock()
    folder.claim("later")
    with pytest.raises(InputError, match="later run"):
        folder.publish("earlier", ["report.html"], [("report.html", b"stale")])
    assert not (tmp_path / "report.html").exists()


def test_a_write_that_fails_leaves_no_part_of_a_result(copy):
    size = (copy / "results/report.html").stat().st_size - 1
    no_room = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    (copy / "results/upgrade/runs.csv").unlink()
    command = [sys.executable, "-c", f"{no_room}; {STEADFAIR[-1]}", "run", "config.yaml"]
    done = subprocess.run(command, cwd=copy, capture_output=True)
    assert done.returncode != 0 and b"File too large" in done.stderr
    assert {path.name for path in (copy / "results").iterdir()} == {"cache", "logs"}
    assert not list(copy.rglob("*.partial"))
