import shutil
from contextlib import contextmanager

import pytest

from tests.report.samples import broken_spec, full_spec, page_of

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LONG = "an_unbroken_name_" * 9
RUNS = {
    "passed": [full_spec(failing=False)],
    "failed": [full_spec(LONG, [LONG, "<img src=x>", "c"], [LONG, "b"])],
    "ended in an error": [broken_spec(), full_spec()],
}


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("no Chromium or Chrome on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """A report in a browser, which must have no complaint and ask for nothing else."""

    @contextmanager
    def open_report(specs, **settings):
        file, events = tmp_path / "report.html", []
        file.write_text(page_of(*specs), encoding="utf-8")
        with browser.new_context(**settings) as context:
            page = context.new_page()
            page.on("console", lambda message: events.append(message.text))
            page.on("pageerror", events.append)
            page.on("request", lambda request: events.append(request.url))
            page.goto(file.as_uri())
            yield page
        assert events == [file.as_uri()]

    return open_report


@pytest.mark.parametrize("verdict", RUNS)
def test_a_report_fits_a_phone_in_light_and_dark(opened, verdict):
    with opened(RUNS[verdict], viewport={"width": 360, "height": 700}) as page:
        assert page.inner_text("h1").startswith(f"Model evaluation {verdict}")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_tables_sort_and_filter(opened):
    with opened([full_spec()]) as page:
        table = page.locator(".part", has_text="accuracy by country")
        for descending in (False, True):
            table.get_by_role("button", name="Support").click()
            support = [int(text.replace(",", "")) for text in table.locator("td:nth-child(6)").all_inner_texts()]
            assert len(support) == 14
            assert support == sorted(support, reverse=descending)
        table.get_by_role("searchbox").fill("jp")
        assert table.locator("tbody tr:visible td:first-child").all_inner_texts() == ["JP"]


def test_a_report_reads_without_scripts(opened):
    with opened([full_spec()], java_script_enabled=False) as page:
        assert page.locator(".faults").get_by_text("recall for class tulip").is_visible()
        assert page.get_by_role("img", name="ROC curve").is_visible()
        assert page.locator("button, input").count() == 0
