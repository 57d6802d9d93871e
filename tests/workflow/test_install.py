"""The package in new environments."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from browser import opened, scorecards_fit
from support import ROOT, three_studies, write_project

pytestmark = pytest.mark.slow
PIP = ["env/bin/python", "-m", "pip", "--quiet"]


@pytest.fixture
def call(tmp_path):
    """Runs a command in a folder that holds an empty environment."""
    folder = tmp_path / "my work"
    folder.mkdir()
    clean = {key: value for key, value in os.environ.items() if "_CACHE_DIR" not in key}
    clean.pop("PYTHONPATH", None)
    clean["XDG_CACHE_HOME"] = str(tmp_path / "cache")

    def run(*command, code=0):
        assert subprocess.run(command, cwd=folder, env=clean).returncode == code

    run(sys.executable, "-m", "venv", "env")
    run.folder = folder
    return run


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_demo(call, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(*PIP, "wheel", "--no-deps", ROOT)
        (package,) = call.folder.glob("*.whl")
    call(*PIP, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package)
    call("env/bin/steadfair", "run")
    studies = len(list(call.folder.glob("results/*/runs.csv")))
    assert studies >= 5 and (call.folder / "results/report.html").is_file()
    if shutil.which("chromium"):
        with opened(call.folder / "results/report.html", 1280) as page:
            scorecards_fit(page, studies)
            assert "joint" in page.locator(".scorecard .model").first.inner_text()


def test_the_lowest_versions_that_pyproject_allows_work(call):
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [each.partition(",")[0].replace(">=", "==") for each in wanted]
    call(*PIP, "install", "--no-compile", "--only-binary", "numpy,scipy,pandas", *lowest, ROOT)
    settings = three_studies()
    settings["studies"]["upgrade"] |= {"max_gap": 0.5, "new": {"model": "boosted_trees"}}
    settings["studies"]["attack"]["relaxation"] = "hinge"
    write_project(call.folder, settings)
    audit = ["env/bin/steadfair", "audit", "loans.csv", "--truth", "repaid", "--group", "region"]
    audit += ["--old", "production", "--new", "repaid_copy", "--max-gap", "0.5"]
    table = call.folder / "loans.csv"
    call(*audit, code=2)
    call("env/bin/steadfair", "run", "config.yaml")
    model = "results/upgrade/loans/final.skops"
    call("env/bin/steadfair", "export", model, "--output", "model.onnx")
    call(
        "env/bin/steadfair", "predict", model, table, "--output", "o.csv", "--column", "repaid_copy"
    )
    call(*audit[:2], "o.csv", *audit[3:], "--favourable", "yes", "--max-ratio-drop", "1")
