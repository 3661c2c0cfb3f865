"""Paths, `records`, mappings, lines and `join`."""

import json

import pandas as pd
import pytest

from pytest_modeleval import evaluate
from tests.policy.support import Repository
from tests.support import assert_error

REPLIES = [
    {"label": answer, "reply": {"turns": [{"text": "hm"}, {"text": given}], "a.b": given}}
    for answer, given in [("yes", "yes"), ("no", "yes"), ("no", "no"), ("yes", "yes")]
]
TRUTH = "id,label\nq1,yes\nq2,no\nq3,no\nq4,yes\n"
ANSWERS = {"q4": "yes", "q3": "no", "q2": "yes", "q1": "yes"}


def spec(split="t.csv", predictions="p.json", task="multiclass", more=""):
    return f"task: {task}\ndataset: {{splits: {{test: {split}}}}}\npredictions: {predictions}\n{more}"


@pytest.mark.parametrize("path", ["reply.turns[1].text", "reply.turns[-1].text", 'REPLY["a.b"]'])
@pytest.mark.parametrize("kind", ["jsonl", "parquet", "csv", "memory"])
def test_a_path_has_one_value_in_every_format(tmp_path, kind, path):
    frame = pd.DataFrame(REPLIES)
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.assign(reply=frame.reply.map(json.dumps)).to_csv(tmp_path / "t.csv", index=False)
    dataset = {"splits": {"test": frame if kind == "memory" else tmp_path / f"t.{kind}"}}
    for batch_rows in (None, 2):
        result = evaluate(
            {"task": "multiclass", "dataset": dataset, "predictions": {"label": path}}, batch_rows=batch_rows
        )
        assert result["accuracy"] == 0.75
    missing = evaluate({"task": "multiclass", "dataset": dataset, "predictions": {"label": "reply.turn[1].text"}})
    assert_error(missing, "No row has that path within its column 'reply'")


def test_a_column_of_that_very_name_wins_and_a_gap_names_its_row(run_spec):
    rows = [{"label": "a", "doc": {"answer": "b"}, "doc.answer": "a"}, {"label": "b", "doc": {}, "doc.answer": "b"}]
    files = {"t.jsonl": "\n".join(map(json.dumps, rows))}
    assert run_spec(spec("t.jsonl", "{label: doc.answer}"), files)["accuracy"] == 1
    assert_error(run_spec(spec("t.jsonl", """{label: 'doc["answer"]'}"""), files), "t.jsonl, line 2", "is empty")


@pytest.mark.parametrize(
    ("document", "source"),
    [
        (ANSWERS, "p.json"),
        ({key: {"prediction": answer, "ms": 3} for key, answer in ANSWERS.items()}, "p.json"),
        ({"id": list(ANSWERS), "prediction": list(ANSWERS.values())}, "p.json"),
        (pd.DataFrame(ANSWERS.items(), columns=["id", "prediction"]).to_dict(), "p.json"),
        ({"run": 7, "out": {"answers": ANSWERS}}, "{path: p.json, records: out.answers}"),
        (
            {"parts": [{"rows": [{"id": key, "prediction": answer}]} for key, answer in ANSWERS.items()]},
            '{path: p.json, records: "parts[*].rows"}',
        ),
        (ANSWERS, "{path: p.json, as: verdict, label: verdict}"),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_object_is_a_table(run_spec, document, source, indent):
    assert (
        run_spec(spec(predictions=source), {"t.csv": TRUTH, "p.json": json.dumps(document, indent=indent)})["accuracy"]
        == 0.75
    )


@pytest.mark.parametrize(
    ("text", "source", "phrase"),
    [
        ('{"q1": "yes", "q1": "no"}', "p.json", "the key 'q1' is repeated"),
        ('{"version": 2, "out": {"rows": [{"id": 1}]}}', "p.json", "lists of records at 'out.rows'"),
        ('{"out": {"rows": [{"id": 1}]}}', "{path: p.json, records: rows}", "no list at 'rows' for `records`"),
        ('{"images": [{"id": 1}], "annotations": [{"id": 1}]}', "p.json", "`format: coco`"),
        ('{\n"q1": "yes",\n"q2": \n}', "p.json", "p.json, line 4: this is not valid JSON"),
        ("{}", "{path: t.csv, records: rows}", "`records` is for JSON"),
        ("{}", "{path: t.csv, as: x, id: key}", "`as` names a source's only column"),
    ],
)
def test_any_other_object_is_refused_with_the_way_on(run_spec, text, source, phrase):
    assert_error(run_spec(spec(predictions=source), {"t.csv": TRUTH, "p.json": text}), phrase)


def test_an_empty_line_is_an_empty_answer(run_spec):
    files = {"ref.txt": 'turn it off\r\nstop, now\r\n"go" on\r\n', "hyp.txt": 'turn it off\n\n"go" on'}
    assert run_spec(spec("ref.txt", "hyp.txt", "transcription"), files)["wer"] == 2 / 7


def test_empty_lines_at_the_end_are_no_numbers_but_may_be_texts(run_spec):
    numbers = {"y.txt": "1.5\n2.5\n\n", "p.txt": "1\n3\n \n\n\n"}
    assert run_spec(spec("y.txt", "p.txt", "regression"), numbers)["mae"] == 0.5
    texts = {"ref.txt": "turn it off\nstop\n", "hyp.txt": "turn it off\nstop\n\n"}
    assert_error(run_spec(spec("ref.txt", "hyp.txt", "transcription"), texts), "empty lines at the end of hyp.txt")


def test_a_txt_file_has_its_splits_format_where_it_can(run_spec):
    assert (
        run_spec(spec(predictions="p.txt"), {"t.csv": TRUTH, "p.txt": TRUTH.replace("label", "prediction")})["accuracy"]
        == 1
    )
    truth = "\n".join(json.dumps({"id": key, "label": answer}) for key, answer in ANSWERS.items())
    for answers in ("yes\nno\nyes\nyes\n", truth.replace("label", "prediction")):
        assert run_spec(spec("t.jsonl", "p.txt"), {"t.jsonl": truth, "p.txt": answers})["accuracy"] == 1


@pytest.mark.parametrize(
    ("task", "text", "phrase"),
    [
        ("transcription", "spk1-001 turn it off\nspk1-002 stop\n", "`format: kaldi`"),
        ("transcription", "turn it off (a_1)\nstop (a_2)\n", "`format: trn`"),
        ("tagging", "Ada B-PER\nleft O\n\nGo O\n", "`format: conll`"),
        ("ranking", "1 0 d7 1\n2 0 d9 1\n", "`format: trec`"),
        ("multiclass", "img/a.jpg 0\nimg/b.jpg 1\n", "`format: image-list`"),
        ("multiclass", "a\tcat\nb\tdog\n", "`format: tsv`"),
        ("multiclass", "label\ncat\ndog\n", "`header: true`"),
    ],
)
def test_lines_with_columns_or_a_header_are_not_taken_for_values(run_spec, task, text, phrase):
    assert_error(run_spec(spec("t.txt", "p.txt", task), {"t.txt": text, "p.txt": text}), phrase)


JOINED = {"t.csv": TRUTH, "p.json": json.dumps(ANSWERS)}


@pytest.mark.parametrize(
    ("join", "files"),
    [
        ("m.csv", {"m.csv": "id;topic\nq9;x\nq4;law\nq3;law\nq2;maths\nq1;maths\n"}),
        ("{path: m.csv, id: key}", {"m.csv": "topic,key\nlaw,q4\nlaw,q3\nmaths,q2\nmaths,q1\n"}),
        ("[{path: m.txt, as: topic}, n.txt]", {"m.txt": "maths\nmaths\nlaw\nlaw\n", "n.txt": "a\nb\nc\nd\n"}),
        ("topic.json", {"topic.json": '{"q3": "law", "q4": "law", "q1": "maths", "q2": "maths"}'}),
    ],
)
@pytest.mark.parametrize("batch_rows", [None, 2])
def test_a_join_adds_columns_by_id_or_position(run_spec, join, files, batch_rows):
    result = run_spec(
        spec(f"{{path: t.csv, join: {join}}}", more="slices: [topic]"), JOINED | files, batch_rows=batch_rows
    )
    assert [result.find("accuracy", topic=topic).value for topic in ("maths", "law")] == [0.5, 1]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("id,topic\nq1,a\nq2,a\nq4,b\n", "t.csv, line 4"),
        ("id,topic\nq1,a\nq2,a\nq3,a\nq4,b\nq1,b\n", "the id 'q1' is repeated"),
        ("topic,size\na,1\nb,2\n", "m.csv has 2 rows but t.csv has 4"),
        (TRUTH, "both have the column 'label'"),
    ],
)
def test_a_join_loses_and_replaces_nothing(run_spec, text, phrase):
    assert_error(run_spec(spec("{path: t.csv, join: m.csv}"), JOINED | {"m.csv": text}), phrase)


def test_the_base_ref_sees_a_truth_that_was_changed_in_a_joined_file(tmp_path):
    repository = Repository(tmp_path)
    gated = spec("{path: ids.csv, join: labels.csv}", more="gates: [{metric: accuracy, min: 0.9}]")
    repository.commit(
        JOINED | {"ids.csv": "id,size\nq1,1\nq2,1\nq3,1\nq4,1\n", "labels.csv": TRUTH, "m.eval.yaml": gated}
    )
    result = repository.review({"labels.csv": TRUTH.replace("q2,no", "q2,yes")})
    assert (result["accuracy"], result.outcome) == (1, "failed")


@pytest.mark.parametrize(
    ("files", "path", "phrase"),
    [
        (["data/data-00000-of-00001.arrow", "data/state.json", "data/dataset_info.json"], "data", "load_from_disk"),
        (["data/a.arrow", "data/b.arrow"], "data", "it is an Arrow file"),
        (["p.safetensors"], "p.safetensors", "it is a safetensors file"),
        (["p.pkl"], "p.pkl", "it is a pickle"),
        (["run.eval"], "run.eval", "inspect log convert"),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_its_name(run_spec, files, path, phrase):
    assert_error(run_spec(spec(predictions=path), {"t.csv": TRUTH} | dict.fromkeys(files, b"\xff\xff\xff\xff")), phrase)


def test_a_pattern_leaves_alone_what_other_keys_name(run_spec):
    table = "label,p_cat,p_dog,p_old_cat,p_old_dog,p_region\ncat,0.9,0.1,0.2,0.8,north\ndog,0.3,0.7,0.4,0.6,south\n"
    result = run_spec(
        spec(predictions="{probabilities: p_*}", more="baseline: {probabilities: p_old_*}\nslices: [p_region]"),
        {"t.csv": table},
    )
    assert (result["accuracy"], result.find("accuracy").baseline) == (1, 0.5)


def test_scores_by_name_need_every_class(run_spec):
    scores = [{"yes": 0.9, "no": 0.1}, {"no": 0.2, "yes": 0.8}, {"yes": 0.3, "no": 0.7}, {"yes": 0.6, "no": 0.4}]
    table = pd.DataFrame({"label": ["yes", "no", "no", "yes"], "p": scores})
    assert run_spec(spec(predictions="{probabilities: p}"), {"t.csv": table.to_csv(index=False)})["accuracy"] == 0.75
    del scores[1]["no"]
    assert_error(
        run_spec(spec(predictions="{probabilities: p}"), {"t.csv": table.to_csv(index=False)}), "line 3", "top_k=None"
    )
