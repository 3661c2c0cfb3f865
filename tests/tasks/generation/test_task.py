import json

import pandas as pd
import pytest

from pytest_modeleval import InputError, evaluate, score
from pytest_modeleval.core.figures import Difference
from tests.support import assert_error, check

SPEC = "task: generation\ndataset: {splits: {test: %s}}\n"
WRITERS = {
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("batch_rows", [None, 2])
@pytest.mark.parametrize("name", WRITERS)
def test_lists_of_references_in_any_format(run_spec, tmp_path, name, batch_rows):
    references = [["Paris, France", "Paris"], ["it's [sic]", 'the "Bär"'], [], ["one\ntwo"], ["7"]]
    outputs = ["paris", "Bär", "", "one two", "8"]
    WRITERS[name](pd.DataFrame({"label": references, "prediction": outputs}), tmp_path / name)
    result = run_spec(SPEC % name, batch_rows=batch_rows)
    assert result["exact_match"] == 0.8
    assert any("no reference for 1 example: 3" in note for note in result.notes)


def test_texts_and_lists_in_one_column(run_spec):
    rows = [{"label": "Oslo", "prediction": "oslo"}, {"label": ["x", 1972], "prediction": "1972"}]
    assert run_spec(SPEC % "t.jsonl", {"t.jsonl": lines(*rows)})["exact_match"] == 1
    assert score("generation", ["Oslo", ["x", 1972]], label=["oslo", "1972"])["exact_match"] == 1
    assert score("generation", [["x", 1972], "Oslo"], label=["1972", "oslo"])["exact_match"] == 1


def test_columns_of_references_with_gaps(run_spec):
    spec = "task: generation\ndataset: {splits: {test: t.csv}, label: [a, b]}"
    result = run_spec(spec, {"t.csv": "a,b,prediction\nx,y,y\n,z,z\nw,,\n"})
    assert result["exact_match"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("name", ["t.jsonl", "t.parquet"])
def test_json_in_a_text_stays_text(run_spec, tmp_path, name):
    frame = pd.DataFrame({"label": ['["a", "b"]', '["c", "d"]'], "prediction": ['["a", "b"]', "c"]})
    WRITERS[name](frame, tmp_path / name)
    result = run_spec(SPEC % name + "metrics: [valid_json]")
    assert result["exact_match"] == result["valid_json"] == 0.5
    assert result["rouge1"] == pytest.approx(5 / 6)


def test_a_line_of_json_stays_text(run_spec):
    files = {"t.txt": '["a","b"]\n["c"]\n', "out.txt": '["a","b"]\n\n'}
    assert run_spec(SPEC % "t.txt" + "predictions: out.txt", files)["exact_match"] == 0.5


def test_squads_answers_by_their_path(run_spec):
    row = {"answers": {"text": ["Paris", "in Paris"], "answer_start": [3, 0]}, "prediction": "In Paris"}
    spec = "task: generation\ndataset: {splits: {test: t.jsonl}, label: answers.text}"
    assert run_spec(spec, {"t.jsonl": lines(row)})["exact_match"] == 1


def test_a_few_printed_lists_among_texts_need_a_word(run_spec):
    files = {"t.csv": "label,prediction\n\"['x', 'y']\",y\nz,z\n"}
    assert_error(run_spec(SPEC % "t.csv", files), "1 look like lists")
    assert run_spec(SPEC % "t.csv" + "options: {literal_references: false}")["exact_match"] == 1
    assert run_spec(SPEC % "t.csv", {"t.csv": files["t.csv"] + "['v'],v\n"})["exact_match"] == 1


def test_a_list_can_be_the_right_output(run_spec):
    files = {"t.csv": "label,prediction\n\"['x', 'y']\",\"['x', 'y']\"\n"}
    assert run_spec(SPEC % "t.csv", files)["exact_match"] == 0
    assert run_spec(SPEC % "t.csv" + "options: {literal_references: true}")["exact_match"] == 1


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [("{}", 1), ("3", 1), ("9" * 5000, 1), ("NaN", 0), ("", 0), ("{'a': 1}", 0), ("{} {}", 0), ("[" * 9999, 0)],
    ids=lambda value: str(value)[:9],
)
def test_valid_json_is_of_the_output_as_written(text, is_valid):
    result = score("generation", ["x"], label=[text], metrics=["valid_json"], options={"normalize": "punctuation"})
    assert result["valid_json"] == is_valid


@pytest.mark.parametrize("text", ["今天天气很好 OK", "これはペンです", "วันนี้อากาศดี"])
def test_bleu_needs_a_tokenizer_for_a_script_without_spaces(text):
    assert "bleu" not in [row.metric for row in score("generation", [text], label=[text]).metrics]
    with pytest.raises(InputError, match=r"options\.tokenize"):
        score("generation", [text], label=[text], metrics=["bleu"])
    assert score("generation", [text], label=[text], options={"tokenize": "char"})["bleu"] == 1


@pytest.mark.parametrize(
    ("more", "row", "phrase"),
    [
        ("gates: [{metric: bleu, max: 1}]", {"label": "Paris"}, "Gate token_f1"),
        ("", {"label": ""}, "every reference is empty"),
        ("options: {normalize: punctuation}", {"label": "?"}, "after `options.normalize`"),
        ("", {"label": {"text": ["Paris"], "answer_start": [3]}}, "label.text"),
        ("predictions: {scores: prediction}", {"label": "Paris"}, "compares texts"),
        ("metrics: [rouge]", {"label": "Paris"}, "rougeLsum"),
    ],
)
def test_what_cannot_be_judged(run_spec, more, row, phrase):
    assert_error(run_spec(SPEC % "t.jsonl" + more, {"t.jsonl": lines(row | {"prediction": ""})}), phrase)


def test_several_samples_in_a_cell_are_refused():
    assert score("generation", ["x", "y"], label=[["x"], ["z"]])["exact_match"] == 0.5
    with pytest.raises(InputError, match="row of its own"):
        score("generation", ["x", "y"], label=[["x"], ["y", "z"]])


def test_a_live_model_does_not_see_the_references():
    def shout(batch):
        assert list(batch) == ["prompt"]
        return [text.upper() for text in batch["prompt"]]

    test = {"prompt": ["yes", "no"], "a": ["yes", "x"], "b": ["x", "y"]}
    spec = {"task": "generation", "dataset": {"splits": {"test": test}, "label": ["a", "b"]}, "predictions": shout}
    assert evaluate(spec)["exact_match"] == 0.5


def test_a_failed_gate_names_the_slice_and_marks_the_words():
    topics = ["billing", "travel", "food", "sport"] * 60
    references = [f"the answer to question {number} is blue" for number in range(len(topics))]
    outputs = [
        text.replace("blue", "red") if t == "travel" else text for text, t in zip(references, topics, strict=True)
    ]
    result = evaluate(
        {
            "task": "generation",
            "dataset": {"splits": {"test": {"label": references, "topic": topics}}},
            "predictions": {"data": {"prediction": outputs}},
            "baseline": {"data": {"prediction": references}},
            "gates": [{"metric": "bleu", "max_regression": 0.01, "fail_when": "significant"}],
        }
    )
    assert check(result, "bleu").outcome == "failed"
    listings = {figure.title: figure for figure in result.figures if figure.kind == "listing"}
    assert "nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp" in listings["BLEU in parts"].note
    (worst,) = [listing for title, listing in listings.items() if title.startswith("Worst")]
    assert "topic=travel" in worst.title
    marked = worst.rows[0][worst.header.index("candidate")]
    assert isinstance(marked, Difference) and marked.pairs[-2:] == [("is", "is"), ("blue", "red")]


@pytest.mark.parametrize("batch_rows", [None, 1])
@pytest.mark.parametrize(
    ("second", "phrase"),
    [({"label": "no", "reply": {"error": 429}}, "has no output"), ({"reply": {"text": ""}}, "has no reference")],
)
def test_a_text_that_is_absent_is_not_an_empty_one(run_spec, second, phrase, batch_rows):
    rows = [{"label": "", "reply": {"text": ""}}, second, {"label": "yes", "reply": {"text": "yes"}}]
    spec = "{task: generation, dataset: {splits: {test: t.jsonl}}, predictions: {label: reply.text}}"
    assert_error(run_spec(spec, {"t.jsonl": "\n".join(map(json.dumps, rows))}, batch_rows=batch_rows), "line 2", phrase)
