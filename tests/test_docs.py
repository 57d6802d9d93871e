"""Each page's `bash` and `python` blocks run in order, in an empty folder. Others do not."""

import re
import subprocess
from pathlib import Path

import pytest
from support import ENVIRONMENT, ROOT

from steadfair.workflow.reference import reference

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    return re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.stem)
def test_examples_run(page, tmp_path, monkeypatch):
    import sklearn

    monkeypatch.chdir(tmp_path)
    names = {}
    with sklearn.config_context():  # an example may change it
        for language, code in blocks(page):
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
            else:
                command = ["bash", "-eo", "pipefail", "-c", code]
                done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
                assert done.returncode == 0, code + done.stdout + done.stderr


def test_links_and_named_project_files_exist():
    for page in PAGES:
        text = page.read_text()
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
        for name in re.findall(r"(?<![\w/])(?:config|benchmarks)/[\w-]+\.(?:yaml|py)", text):
            assert (ROOT / Path(name)).exists(), f"{page.name} names {name}"


def test_the_config_reference_follows_the_schema():
    assert (ROOT / "docs/config.md").read_text().strip() == reference().strip()
