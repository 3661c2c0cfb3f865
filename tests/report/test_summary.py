import html
import re

import pytest

from pytest_modeleval.core.results import Check, Finding, MetricValue, SpecResult
from pytest_modeleval.report.rendering import markdown_text
from tests.report.samples import PRIVATE, broken_spec, full_spec, gate, numbered, spec_with, summary_of

COMMENT_LIMIT = 65_536


def unfolded(summary):
    return html.unescape(summary.partition("<details>")[0]).replace("\u2060", "")


def recall(name, value, baseline=None, **intervals):
    return MetricValue("recall", name, {}, value, baseline, 1234, **intervals)


def judged(finding):
    return unfolded(summary_of(spec_with(Check("gate", "recall", finding.outcome, "", findings=[finding]))))


def test_a_failure_has_all_its_numbers_in_one_row():
    row = recall("rose", 0.78, 0.9, interval=(0.75, 0.85), difference_interval=(None, -0.06))
    summary = unfolded(summary_of(spec_with(gate("recall", [row], "max_regression", 0.01))))
    assert summary.startswith("## ❌ Model evaluation failed\n")
    assert (
        "| recall for class rose<br><sub>m.eval.yaml:7</sub> | max_regression 0.01 | 0.1100 | 0.9000 | **0.7800** "
        "| -0.1200 (worse) | Δ at most -0.0600 | 1,234 |"
    ) in summary


def test_the_worst_comes_first_whatever_its_units():
    cost = Finding(MetricValue("mae", None, {}, 1010, None, 9), "max", 1000, "failed", 10)
    rows = [recall("mild", 0.85), recall("fine", 0.95), recall("awful", 0.2)]
    spec = spec_with(Check("gate", "mae", "failed", "", findings=[cost]), gate("recall", rows, "min", 0.9))
    assert re.findall("mae|mild|fine|awful", unfolded(summary_of(spec))) == ["awful", "mild", "mae"]


def test_a_moved_bar_comes_before_failures_and_passing_detail_is_folded():
    deleted = SpecResult("gone.eval.yaml", checks=[Check("policy", "spec", "warned", "This spec was deleted.")])
    summary = unfolded(summary_of(full_spec(), deleted))
    assert summary.index("min was lowered") < summary.index("was deleted") < summary.index("Failures")
    assert "Evaluated 3,670 rows" not in summary


def test_no_row_content():
    assert PRIVATE not in summary_of(full_spec())


@pytest.mark.parametrize(
    ("checks", "verdict"),
    [
        (
            [Check("gate", "a", "passed", ""), Check("leakage", "id", "skipped", "Not checked: no ids.")],
            "passed, with 1 check skipped",
        ),
        ([Check("gate", "a", "failed", "", unjudged=3)], "failed, with 3 classes or slices not judged"),
        (
            [Check("gate", "a", "passed", ""), Check("gate", "b", "skipped", "Deselected.")],
            "passed, with 1 check deselected",
        ),
        (
            [Check("gate", "a", "skipped", "The baseline is being updated.")],
            "passed, with no gate or leakage check judged and 1 check skipped",
        ),
        ([], "passed, with no gate or leakage check judged"),
        ([Check("gate", "a", "warned", "")], "passed with warnings"),
        ([Check("gate", "a", "error", ""), Check("gate", "b", "failed", "")], "ended in an error"),
    ],
)
def test_the_verdict_claims_only_what_was_judged(checks, verdict):
    assert summary_of(spec_with(*checks)).splitlines()[0].endswith(f"Model evaluation {verdict}")


def test_a_deselected_gate_reaches_the_verdict(run_plugin, pytester):
    spec = "{task: multiclass, dataset: {splits: {test: t.csv}}, gates: [{metric: accuracy, min: 1}]}"
    run_plugin({"m.eval.yaml": spec, "t.csv": "label,prediction\na,b\nb,b\n"}, "-k", "not accuracy")
    verdict = (pytester.path / "model-eval-report" / "summary.md").read_text(encoding="utf-8").splitlines()[0]
    assert verdict.endswith("passed, with no gate or leakage check judged, 1 check deselected and 3 checks skipped")


def test_a_pass_within_noise_is_shown_and_is_no_failure():
    summary = judged(Finding(recall("rose", 0.8), "min", 0.81, "passed", 0.01, 0.3, within_noise=True))
    assert "within noise</sub><br><sub>p = 0.3" in summary
    assert "Failures" not in summary


def test_an_unproven_limit_says_why_it_failed():
    assert "| not proven<br><sub>within the limit as measured" in judged(
        Finding(recall("rose", 0.8), "min", 0.79, "failed", -0.01)
    )


def test_a_gap_names_the_best_slice():
    low, high = (MetricValue("accuracy", None, {"sex": sex}, value, None, 9) for sex, value in (("f", 0.6), ("m", 0.9)))
    assert "a gap of 0.3000 to sex=m at 0.9000" in judged(Finding(low, "max_gap", 0.1, "failed", 0.2, rival=high))


def test_one_cause_is_told_once_and_problems_lead():
    summary = unfolded(summary_of(broken_spec(), problems=["A worker crashed."]))
    assert summary.count("does not exist") == 1
    assert summary.index("A worker crashed.") < summary.index("suite, accuracy, recall")


def test_an_undefined_class_does_not_hide_a_failing_one():
    check = gate("recall", [recall("rose", 0.2)], "min", 0.9)
    check.outcome, check.message = "error", "recall is undefined for (class tulip)."
    assert re.search("(?s)Could not be judged.*tulip.*Failures.*rose", unfolded(summary_of(spec_with(check))))


def test_a_gate_with_many_faults_leaves_room_for_another_and_counts_its_rest():
    many = gate("recall", [recall(name, 0.1) for name in numbered("c", 1000)], "min", 0.9)
    summary = unfolded(summary_of(spec_with(many, gate("other", [recall("lone", 0.89)], "min", 0.9))))
    assert "class lone" in summary
    assert f"and {1000 - summary.count('for class c')} more for recall" in summary


@pytest.mark.parametrize("name", ["plain", "<&|*" * 100, "😀" * 400], ids=["plain", "markup", "emoji"])
def test_a_huge_run_fits_a_comment_and_counts_what_it_cut(name):
    failure, policy = gate(name, [recall(name, 0.1)], "min", 0.9), Check("policy", name, "warned", f"{name}\n" * 50)
    specs = [spec_with(failure, failure, policy, path=path) for path in numbered(name, 200)]
    summary = summary_of(*specs, problems=[name * 9] * 50)
    assert len(summary.encode()) < COMMENT_LIMIT - 1000
    failures = summary.partition("Failures")[2]
    shown = failures.count("**0.1000**")
    assert shown > 0
    assert f"… and {400 - shown} more;" in failures
    assert f"lack of room: {200 - summary.count('<details>')}." in summary
    assert summary.count("<details>") == summary.count("</details>")


@pytest.mark.parametrize(
    "name",
    [
        *("<img src=x>", "a|b\\|c", "[x](y)", "**b** _i_ ~s~ `c` $m$", "&lt;", "@octocat", "@1", "a@b.org", "#12"),
        *("GH-12", "https://example.org", "www.example.org", ":tada:", ":100:", "::error::x", "##[error]x"),
    ],
)
def test_names_stay_text(name):
    text = markdown_text(name)
    assert html.unescape(text).replace("\u2060", "") == name
    assert not re.search(r"[<>|\\`*_~$\[\]]", text)
    assert not re.search(r"[@#]\w|GH-|://|www\.|:\w+:|::|##", html.unescape(text))


def test_ordinary_names_stay_readable():
    names = "f1_macro ndcg@10 map@0.5 precision@recall=0.5 m.eval.yaml:12: größe"
    assert markdown_text(names) == names


def test_no_name_starts_a_line():
    name = "x\n# heading\r::error::x\u2028\x1b[2J\ud800"
    summary = summary_of(spec_with(gate(name, [recall(name, 0.1)], "min", 0.9), path=name), problems=[name])
    assert all(line.replace("\u2060", "").isprintable() for line in summary.split("\n"))
    assert not re.search(r"(?m)^(#\W? heading|:)", summary)


def test_without_a_baseline_its_columns_are_left_out():
    summary = unfolded(summary_of(spec_with(gate("recall", [recall("a", 0.8, interval=(0.7, 0.85))], "min", 0.9))))
    assert (
        "| Gate | Limit | Missed by | Value | 95% interval | Support |\n|:--|:--|--:|--:|--:|--:|\n| recall" in summary
    )
    assert "| min 0.9 | 0.1 | **0.8000** | 0.7000 to 0.8500 | 1,234 |\n\n" in summary


def test_a_miss_is_in_the_units_of_its_limit():
    row = MetricValue("mse", None, {}, 2_600_000.123, 2_000_000.0, 9)
    summary = judged(Finding(row, "max_relative_regression", 0.05, "failed", 500_000.123))
    assert (
        "| max_relative_regression 5%<br><sub>changed by +30.00%</sub> | 25% | 2,000,000 | **2,600,000** |" in summary
    )
