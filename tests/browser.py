"""A page in Chromium."""

import shutil
from contextlib import contextmanager

import pytest

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
SCREEN = 800


@contextmanager
def opened(path, width):
    """The page must ask for no other file, and report no error."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": SCREEN})
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        assert (requests, errors) == ([path.as_uri()], [])
        yield page


def scorecards_fit(page, studies):
    """Every study's verdict and model are in the first two screens, with little prose."""
    cards = page.locator(".scorecard").all()
    assert len(cards) == studies
    for card in cards:
        for part in card.locator(".word"), card.locator(".model strong"):
            box = part.bounding_box()
            assert part.inner_text().strip() and box["y"] + box["height"] <= 2 * SCREEN
        assert len(" ".join(card.locator("h2, p").all_inner_texts()).split()) <= 60
        assert card.locator("svg .interval").count() >= 1
