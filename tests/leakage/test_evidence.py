import pytest

from pytest_modeleval.core.figures import Listing
from tests.support import check

SPEC = """
task: multiclass
dataset: {splits: {train: train.csv, test: test.csv}}
evaluation: {split: test}
gates: [{metric: accuracy, min: 0.5}, {metric: recall, classes: [a], min: 0.5}]
"""
FILES = {
    "train.csv": "id,label,note\nt1,a,secret one\nt2,a,secret two\nt3,c,secret three\n",
    "test.csv": """
        id,label,note,prediction
        e0,c,Secret three,c
        e1,a,SECRET one,a
        e2,b,secret two,b
        e3,a,new,b
        e4,a,newer,a
    """.rstrip(" "),
}


def listing(result, title):
    (found,) = [figure for figure in result.figures if isinstance(figure, Listing) and title in figure.title]
    return found


def test_pairs_are_listed_with_disagreeing_labels_marked(run_spec):
    result = run_spec(SPEC, FILES)
    pairs = listing(result, "duplicates")
    assert (pairs.total, pairs.marked) == (3, [0])
    assert pairs.rows[0] == ["e2", "secret two", "secret two", "train: t2", "b", "a"]
    (leaks,) = [sheet for sheet in result.sheets if sheet.file_name == "leaks.csv"]
    assert [row[1:] for row in leaks.rows()] == [("e0", "train", "t3"), ("e1", "train", "t1"), ("e2", "train", "t2")]


def test_gated_metrics_are_given_without_the_leaks(run_spec):
    result = run_spec(SPEC, FILES)
    accuracy, recall = listing(result, "without").rows
    assert accuracy == ["accuracy", "overall", 0.8, 0.5, pytest.approx(-0.3)]
    assert recall[:4] == ["recall", "class a", pytest.approx(2 / 3), 0.5]
    assert result["accuracy"] == 0.8


def test_ignored_rows_are_not_evaluated_examples(run_spec):
    result = run_spec(SPEC + "options: {ignore: [c]}", FILES)
    assert check(result, "duplicates").message.startswith("2 of 4 ")
    assert listing(result, "without").rows[0][2:4] == [0.75, 0.5]


def test_nothing_is_left_of_a_split_that_was_trained_on(run_spec):
    assert "Every row is leaked" in listing(run_spec(SPEC + "training: {splits: [test]}", FILES), "without").note


def test_only_the_html_report_shows_row_content(run_plugin, pytester):
    outcome = run_plugin({**FILES, "case.eval.yaml": SPEC + "leakage: {text: {column: note}}"})
    reports = [file for file in (pytester.path / "model-eval-report").rglob("*") if file.is_file()]
    assert [file.name for file in reports if "secret" in file.read_text().lower()] == ["report.html"]
    assert "secret" not in outcome.stdout.str().lower()


def test_a_gate_that_only_the_leaks_let_pass_is_told_at_the_top(run_plugin, pytester):
    run = run_plugin(FILES | {"m.eval.yaml": SPEC.replace("accuracy, min: 0.5", "accuracy, min: 0.7")})
    alert = "Without the 3 leaked rows, accuracy would be 0.5000 instead of 0.8000, which breaks min 0.7."
    assert [note for note in run.results["specs"][0]["notes"] if "Without the" in note] == [alert]
    assert alert in (pytester.path / "model-eval-report" / "report.html").read_text().partition("</header>")[0]
    assert alert in (pytester.path / "model-eval-report" / "summary.md").read_text().partition("###")[0]


def test_near_copies_mark_the_word_that_differs_and_leave_out_exact_ones(run_spec):
    ticket = "My parcel was left in the rain outside number " + "seven and nobody rang the bell, " * 20
    train = f'id,text\nt1,"{ticket}on Monday"\nt2,Please send my invoice again\n'
    test = f'id,text\ne1,Please send my invoice again\ne2,"{ticket}on Friday"\n'
    spec = SPEC[SPEC.index("dataset") : SPEC.index("gates")] + "leakage: {text: {column: text}}"
    near = listing(run_spec(spec, {"train.csv": train, "test.csv": test}), "text")
    ((example, text, *_),) = near.rows
    assert (example, text.pairs[-1]) == ("e2", ("Monday", "Friday"))
    assert "Left out here: 1 pair" in near.note
