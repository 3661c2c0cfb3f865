import hashlib
import html
import math
import re

import pytest

from pytest_modeleval import evaluate
from pytest_modeleval.core.figures import Alignment, Alignments, Bars, Confusion, Plot, Series
from pytest_modeleval.core.results import Check, Finding, MetricValue
from pytest_modeleval.report.breakdowns import Breakdowns
from pytest_modeleval.report.charts import aligned_words, heat_map, plot_chart
from tests.policy.support import GOOD, Repository
from tests.report.samples import PRIVATE, PROVENANCE, full_spec, gate, numbered, page_of, spec_with

MEGABYTE = 1_000_000


def marks(row):
    return {mark.style: (mark.start, mark.end) for cell in row for mark in cell.marks}


def sliced(value, baseline=None, name="DE", metric="accuracy", **intervals):
    return MetricValue(metric, None, {"country": name}, value, baseline, 9, **intervals)


def test_a_typical_page_is_small_and_shows_everything():
    spec = full_spec()
    page = page_of(spec)
    assert len(page.encode()) < 200_000
    expected = [figure.title for figure in spec.figures] + [check.message for check in spec.checks] + spec.notes
    expected += [PRIVATE, "data/test.csv", spec.fingerprint, PROVENANCE.commit, "pytest-modeleval 1.2.3"]
    expected += ["recall by class", "accuracy by country", "The first 5 of 7,000", "./flowers%20%231/confusion.csv"]
    assert [text for text in expected if text not in html.unescape(page)] == []


def tables_of(spec):
    return [breakdown.table(len(breakdown)) for breakdown in Breakdowns(spec).tables()]


def test_every_failing_row_that_fits_is_on_the_page():
    spec = full_spec(countries=numbered("land", 4000))
    failing = [finding.measured.slice["country"] for finding in spec.checks[3].findings if finding.outcome == "failed"]
    page = page_of(spec, full_spec("other.eval.yaml", countries=numbered("place", 4000), failing=False))
    assert len(failing) > 600
    assert set(failing) <= set(re.findall(r">(land\d+)<", page))
    assert len(page.encode()) < 1_000_000


def test_long_class_names_stay_apart_in_the_confusion_matrix():
    names = [f"catalogue/home-and-garden/outdoor-furniture/{kind}/replacement-parts" for kind in ("tables", "chairs")]
    chart = heat_map(Confusion(names, [[5, 1], [2, 7]], [6, 9], 2))
    assert [cell.text for cell in chart["names"]] == ["1. …tables/replacement-parts", "2. …chairs/replacement-parts"]
    assert chart["headings"] == ["1", "2"]


def test_top_confusions_come_with_their_change():
    table = {"label": list("aaaabbcc"), "prediction": list("bbbabacc"), "old": list("baaabbca")}
    result = evaluate({"task": "multiclass", "dataset": {"splits": {"test": table}}, "baseline": {"label": "old"}})
    (listing,) = [figure for figure in result.figures if figure.title == "Top confusions"]
    assert listing.rows == [["a", "b", 3, 1, 2], ["b", "a", 1, 0, 1]]


@pytest.mark.parametrize("is_committed", [True, False])
def test_the_page_says_what_was_not_committed_and_gives_the_predictions_digest(run_plugin, pytester, is_committed):
    spec = {"m.eval.yaml": "{task: multiclass, dataset: {splits: {test: t.csv}}, predictions: new.csv}"}
    Repository(pytester.path).commit(spec if is_committed else {})
    run = run_plugin(spec)
    page, summary = ((pytester.path / "model-eval-report" / name).read_text() for name in ("report.html", "summary.md"))
    assert ("uncommitted changes" in page) == ("uncommitted changes" in summary) == (not is_committed)
    digest = hashlib.sha256(GOOD.encode()).hexdigest()
    assert f"SHA-256 {digest}" in page
    assert [file["digest"] for file in run.results["specs"][0]["inputs"]] == [None, digest]


def test_many_classes_and_slices_show_the_worst_and_point_to_the_rest():
    spec = full_spec(classes=numbered("class", 1000), countries=numbered("land", 3000))
    page = page_of(spec)
    assert 800_000 < len(page.encode()) < 1_000_000
    assert "worst of 1,000; metrics.csv" in page
    assert "worst of 3,000; metrics.csv" in page
    by_class, by_country = tables_of(spec)
    recalls = [row for row in spec.metrics if row.metric == "recall"]
    assert by_class.rows[0][0].text == min(recalls, key=lambda row: row.value).class_name
    countries = [row for row in spec.metrics if row.slice]
    assert by_country.rows[0][0].text == min(countries, key=lambda row: row.difference).slice["country"]


def test_two_hundred_specs_are_all_named_within_a_megabyte_failures_first():
    page = page_of(*(full_spec(f"s{index}.eval.yaml", failing=index == 150) for index in range(200)))
    assert len(page.encode()) < MEGABYTE
    named = re.findall(r"<h2>s(\d+)", page)
    assert (named[0], len(named)) == ("150", 200)
    assert "Some detail is left out" in page


def test_specs_beyond_any_room_are_counted():
    name = "<😀>" * 100
    page = page_of(*(spec_with(Check("gate", name, "error", name * 9), path=path) for path in numbered(name, 2000)))
    assert len(page.encode()) < MEGABYTE
    assert f"keep this page small: {2000 - page.count('card spec')}." in page


def test_a_messages_keys_show_as_code():
    assert "Set <code>a: &lt;b&gt;</code>." in page_of(spec_with(Check("gate", "g", "passed", "Set `a: <b>`.")))


def test_names_stay_text_everywhere():
    name = '`"><script>x()</script>`'
    spec = full_spec(name, [name, "b", "c"], [name])
    spec.figures.append(Plot(name, name, name, [Series("candidate", [0], [0], name)]))
    spec.sheet_names = [f"javascript:{name}"]
    page = page_of(spec, problems=[name])
    assert page.count("<script>") == 1
    assert 'href="javascript' not in page


@pytest.mark.parametrize(
    ("direction", "value", "baseline", "tone"),
    [
        ("higher", 0.8, 0.9, "n worse"),
        ("lower", 0.8, 0.9, "n better"),
        ("zero", -0.5, 0.1, "n worse"),
        (None, 0.8, 0.9, "n"),
        ("higher", 0.3, 0.1 + 0.2, "n"),
    ],
)
def test_better_and_worse_follow_the_metrics_direction(direction, value, baseline, tone):
    spec = spec_with()
    spec.metrics, spec.directions = [sliced(value, baseline)], {"accuracy": direction} if direction else {}
    (table,) = tables_of(spec)
    assert table.rows[0][3].style == tone


def test_differences_intervals_and_limits_share_a_scale():
    spec = spec_with(gate("g", [sliced(0.7, 0.9, difference_interval=(None, 0.2))], "max_regression", 0.1))
    spec.directions = {"accuracy": "higher"}
    (table,) = tables_of(spec)
    expected = {"candidate": (0, 0), "bound": (25, 25), "zero": (50, 50), "whisker open": (0, 100), "track": (0, 100)}
    assert marks(table.rows[0]) == expected


def test_the_limit_of_a_loss_lies_above_no_change():
    finding = Finding(sliced(3, 1, metric="mae"), "max_regression", 0.5, "failed", 1.5)
    spec = spec_with(Check("gate", "mae", "failed", "", findings=[finding]))
    spec.directions = {"mae": "lower"}
    assert marks(tables_of(spec)[0].rows[0])["bound"] == (25, 25)


def test_a_fault_comes_before_a_worse_value_that_was_not_judged():
    spec = spec_with(gate("g", [sliced(0.7, name="judged")], "min", 0.9))
    spec.metrics[:0], spec.directions = (
        [sliced(None, name="undefined"), sliced(0.1, name="tiny")],
        {"accuracy": "higher"},
    )
    assert [row[0].text for row in tables_of(spec)[0].rows] == ["judged", "tiny", "undefined"]


def test_a_curve_runs_from_corner_to_corner():
    chart = plot_chart(Plot("", "", "", [Series("candidate", [0, 1], [0, 1])], "lines", (0, 1), (0, 1)))
    (left, _), *_, (right, _) = chart["x"]
    (bottom, _), *_, (top, _) = chart["y"]
    assert dict(chart["paths"])["line candidate"] == f"M{left:g} {bottom:g} {right:g} {top:g}"
    assert [label for _, label in chart["x"]] == ["0", "0.2", "0.4", "0.6", "0.8", "1"]


@pytest.mark.parametrize(
    "values", [[], [0], [5, 5], [math.nan, math.inf, 1], [-1.7e308, 1.7e308], [1e-320, 0], [1e9, 1e9 + 1e-6]], ids=str
)
def test_odd_numbers_still_draw(values):
    spec = spec_with()
    spec.figures = [Plot("Odd", "", "", [Series("candidate", values, values)], guide="diagonal")]
    spec.figures += [Bars("Odd", "", list(map(str, values)), values), Confusion(["a"], [[0]], [0], 1)]
    drawn = re.findall(r' (?:d|x|y|x1|x2)="([^"]*)"', page_of(spec))
    assert drawn
    assert not re.search("nan|inf", "".join(drawn))


def test_the_heat_map_shades_by_row_and_shows_the_change():
    rows = heat_map(Confusion(["a", "b"], [[99, 1], [0, 2]], [100, 2], 2, [[100, 0], [0, 2]]))["rows"]
    assert [[(cell.text, cell.style, *cell.notes) for cell in row] for row in rows] == [
        [("99", "hit s5", "-1"), ("1", "s1", "+1")],
        [("", ""), ("2", "hit s5")],
    ]


def test_a_long_utterance_keeps_its_error():
    pairs = [("so", "so")] * 5000 + [("cat", "cap"), ("", "down")] + [("so", "so")] * 5000
    ((_, ((_, stretches),)),) = aligned_words(Alignments("", [Alignment("u", pairs)]))["utterances"]
    assert stretches[1] == ("", "cat", "cap down")
    assert len(str(stretches)) < 300
