import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import loans, run_steps, three_studies

from steadfair.data.write import csv_text

NAMES = ["<b>x</b><script>document.title='run'</script>", "$a^$ 50% {_}", "=1+1"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("report"))
        table = loans(900)
        table["region"] = [NAMES[row % 3] for row in table.index]
        table.to_csv("loans.csv", index=False)
        settings = three_studies()
        settings["studies"]["upgrade"]["methods"] = ["weighted", "hold"]
        (report,) = run_steps(settings, "report")
        Path("report.html").write_bytes(report["files"]["report.html"])
        return report, run_steps(settings), Path("report.html").absolute()


def test_names_stay_text_in_latex_and_csv(built):
    report, studies, _ = built
    latex = report["files"]["upgrade/tables/groups.tex"].decode()
    assert r"\$a\textasciicircum{}\$ 50\% \{\_\}" in latex and "<b>" not in latex
    for study in studies:
        written = csv_text(pd.DataFrame(study["runs"]).assign(group=NAMES[2]))
        assert ",=" not in written and ',"=' not in written


def test_the_findings_say_how_sure_they_are_and_what_hold_costs(built):
    findings = " ".join(built[0]["findings"])
    assert "the interval reaches 0" in findings  # these groups were dealt out in turn
    assert "hold estimates group membership" in findings


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_in_a_browser(built, width):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 800})
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(built[2].as_uri())
        assert (requests, errors) == ([built[2].as_uri()], [])
        assert page.title() == "steadfair report" and not page.locator("script, td b").count()
        assert all(name in page.inner_text("main") for name in NAMES)
        images = page.evaluate("[...document.images].map(i => i.naturalWidth > 0 && i.alt != '')")
        assert len(images) >= 5 and all(images)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
