import shutil
from contextlib import contextmanager

import pytest

from pytest_modeleval.core.results import MetricValue
from tests.explain.support import judged, kenyan_tills, orders, spec_of
from tests.report.samples import broken_spec, full_spec, gate, page_of, spec_with

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LONG = "an_unbroken_name_" * 9
OVERFLOWS = "part => part.scrollWidth > part.clientWidth + 1 || part.scrollHeight > part.clientHeight + 1"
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


@pytest.fixture(scope="module")
def explained():
    """A failure with an explanation, and a table of many long names."""
    table = orders(kenyan_tills)
    table["shop"] = [f"{LONG}{number % 150}_{LONG}" for number in range(len(table))]
    gates = [{"metric": "accuracy", "max_regression": 0}, {"metric": "log_loss", "slice": "shop", "max": 0.3}]
    return [judged(spec_of(table, *gates)), full_spec("passing.eval.yaml", failing=False)]


@pytest.mark.parametrize(
    ("link", "heading"),
    [
        ("Spec", "<spec>"),
        ("Why", "Why: the slices"),
        ("Examples", "Worst examples"),
        ("All of them", "log_loss by shop"),
    ],
)
def test_a_failure_leads_to_its_spec_its_explanation_and_its_examples(opened, explained, link, heading):
    with opened(explained) as page:
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = false)")
        page.locator(".faults").get_by_role("link", name=link).first.click()
        target = page.locator(":target > summary > :first-child")
        assert target.inner_text().startswith(heading)
        assert 0 <= target.bounding_box()["y"] < page.viewport_size["height"]
        assert page.locator(":target[open]").count() == 1
        assert page.evaluate("[...document.querySelectorAll('.links a')].every(a => document.querySelector(a.hash))")


def test_the_filter_matches_what_a_shortened_name_hides(opened, explained):
    with opened(explained) as page:
        table = page.locator(".part", has_text="log_loss by shop")
        table.get_by_role("searchbox").fill("name_149_an")
        (shown,) = table.locator("tbody tr:visible td:first-child").all_inner_texts()
        assert "149" not in shown


def test_paper_has_everything_within_its_width_and_says_what_is_filtered(opened, explained):
    with opened(explained, viewport={"width": 700, "height": 1000}) as page:
        table = page.locator(".part", has_text="log_loss by shop")
        table.get_by_role("searchbox").fill("name_1")
        page.emulate_media(media="print")
        assert table.get_by_text("Filtered by “name_1”: 61 of 150 rows").is_visible()
        assert page.get_by_text("accuracy by country").is_visible()
        assert page.evaluate(f"[...document.querySelectorAll('.scroll')].filter({OVERFLOWS}).length") == 0


def test_a_phone_shows_each_rows_chart_and_says_worse_in_a_word(opened, explained):
    with opened(explained, viewport={"width": 360, "height": 700}) as page:
        assert page.evaluate(f"[...document.querySelectorAll('.attention .scroll')].filter({OVERFLOWS}).length") == 0
        for cell in page.locator(".part", has_text="log_loss by shop").locator("tbody tr").first.locator("td").all():
            box = cell.bounding_box()
            assert box["width"] > 40 and box["x"] + box["width"] <= 360
        assert (
            page.evaluate("getComputedStyle(document.querySelector('.faults .worse'), '::after').content") == '"worse"'
        )


def test_the_miss_is_on_screen_however_wide_the_numbers_are(opened):
    row = MetricValue("recall", LONG, {}, 2.6e14, 9.1e14, 9, difference_interval=(-7e14, -6e14))
    with opened(
        [spec_with(gate("recall", [row], "max_regression", 1e13))], viewport={"width": 800, "height": 700}
    ) as page:
        box = page.locator(".faults .miss").bounding_box()
        assert box["x"] + box["width"] < 760
