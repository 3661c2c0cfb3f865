"""What a gate's message says. The numbers of noise are checked elsewhere."""

import re

import pytest

from tests.gates.support import answers, gate, judged

PLAIN, WORSE, BETTER, SAME = answers(90, neither=10), answers(70, 10, 0, 20), answers(60, 0, 20, 20), answers(100)
ACCURACY, ERRORS = {"metric": "accuracy"}, {"metric": "error_rate"}
UNPROVEN = ACCURACY | {"fail_when": "unproven"}
ONLY_NEW = {name: PLAIN[name] for name in ("label", "new")}


@pytest.mark.parametrize(
    ("table", "limit", "expected"),
    [
        (
            ONLY_NEW,
            ACCURACY | {"min": 0.5},
            "accuracy is 0.9000, within min 0.5 (support 100; 95% interval 0.82# to 0.95#).",
        ),
        (
            PLAIN,
            ACCURACY | {"min": 0.95},
            "accuracy is 0.9000, below min 0.95; the baseline has 0.9000 (#). That is beyond sampling noise "
            "(p = 0.028).\n`fail_when: significant` would fail too.",
        ),
        (
            PLAIN,
            ERRORS | {"max": 0.05, "fail_when": "significant"},
            "error_rate is 0.1000, above max 0.05#). That is beyond sampling noise (p = 0.028).",
        ),
        (PLAIN, ACCURACY | {"min": 0.85}, "#).\nWith this much data, the true value could be as low as 0.82#."),
        (PLAIN, ERRORS | {"max": 0.15}, "#).\nWith this much data, the true value could be as high as 0.17#."),
        (PLAIN, UNPROVEN | {"min": 0.83}, "#). The data show that it keeps the limit."),
        (PLAIN, UNPROVEN | {"min": 0.95}, "#). The data do not show that it keeps the limit."),
        (
            PLAIN,
            UNPROVEN | {"min": 0.9},
            "#do not show that it keeps the limit.\n`fail_when: unproven` asks for proof#",
        ),
        (
            WORSE,
            ACCURACY | {"max_relative_regression": 0.1},
            "accuracy is 0.7000, against the baseline's 0.8000: a change of -0.1000 (-12.50%), beyond "
            "max_relative_regression 0.1 (support 100; 95% interval of the change -0.16# to -0.04#). That is within "
            "sampling noise (#).\nTo fail only beyond sampling noise, set `fail_when: significant`.",
        ),
        (BETTER, ACCURACY | {"min_improvement": 0.3}, "#a change of +0.2000, short of min_improvement 0.3#\n#"),
        (
            BETTER,
            ACCURACY | {"min_improvement": 0.15},
            "#within min_improvement 0.15 (# change +0.12# to +0.28#).\n#true improvement could be as small as 0.12#",
        ),
        (BETTER, ERRORS | {"min_improvement": 0.15}, "#\n#true improvement could be as small as 0.12#"),
        (SAME, ERRORS | {"max_regression": 0.01}, "#\nWith this much data, it could have missed a rise of up to 0.03#"),
        (SAME, ACCURACY | {"max_regression": 0.01}, "#\n#it could have missed a drop of up to 0.03#"),
        (SAME, ACCURACY | {"max_regression": 0.04}, "#within max_regression 0.04 (#)."),
        (
            WORSE | {"site": ["a"] * 60 + ["b"] * 40},
            ACCURACY | {"slice": "site", "min": 0.2},
            "All 2 comparisons pass. The closest: accuracy for site=b is 0.2500#\n#true value for site=b could be#",
        ),
        (
            WORSE | {"site": ["a"] * 60 + ["b"] * 40},
            ACCURACY | {"slice": "site", "max_gap": 0.76},
            "accuracy for site=b is 0.2500, against 1.0000 for site=a: a gap of 0.7500, within max_gap 0.76 (#).",
        ),
    ],
)
def test_messages(table, limit, expected):
    """`#` stands for any text within a line."""
    message = gate(judged(table, limit)).message
    assert re.fullmatch(".*".join(map(re.escape, expected.split("#"))), message), message


def test_a_bias_changes_in_size():
    table = {"label": [0, 0], "new": [-4, -6], "old": [-1, -3]}
    message = gate(judged(table, {"metric": "bias", "max_regression": 1}, task="regression")).message
    assert message.startswith("bias is -5.0000, against the baseline's -2.0000: a change in size of +3.0000, beyond")


def test_a_long_list_of_faults_starts_with_the_worst_and_counts_the_rest():
    table = {"label": [0] * 203, "new": list(range(1, 204)), "site": list(range(1, 204))}
    lines = gate(judged(table, {"metric": "mae", "slice": "site", "max": 0}, task="regression")).message.splitlines()
    assert [line.split()[2] for line in lines[:200]] == [f"site={site}" for site in range(203, 3, -1)]
    assert lines[200] == "And 3 more; results.json has them all."


def test_a_bias_of_the_other_sign_is_told_by_its_size_too():
    table = {"label": [0, 0], "new": [-4, -6], "old": [1, 3]}
    message = gate(judged(table, {"metric": "bias", "max_relative_regression": "200%"}, task="regression")).message
    assert "a change in size of +3.0000 (+150.00%), within" in message
    assert "could have missed" not in message
