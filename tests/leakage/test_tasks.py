import json

import pytest

from tests.support import assert_error, check


def coco(*names):
    images = [{"id": index, "file_name": name, "width": 9, "height": 9} for index, name in enumerate(names, 1)]
    boxes = [{"id": image["id"], "image_id": image["id"], "category_id": 1, "bbox": [1, 1, 2, 2]} for image in images]
    return json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "cat"}]})


@pytest.mark.parametrize(
    ("format_name", "train", "test", "name"),
    [
        ("conll", "Oslo B-LOC\nis O\n\nit O\nis O\n", "it O\nrains O\n\nOSLO O\nis O\n", "duplicates"),
        ("kaldi", "u1 good morning\nu2 stop\n", "u3 Good morning\nu4 go on\n", "duplicates"),
        ("trec", "q1 0 d1 1\nq2 0 d1 1\n", "q2 0 d2 1\nq2 0 d3 0\nq3 0 d1 1\n", "id"),
        ("coco", coco("a.jpg", "b.jpg"), coco("c.jpg", "a.jpg"), "duplicates"),
    ],
    ids=["conll", "kaldi", "trec", "coco"],
)
def test_a_format_gives_its_examples_without_a_task(run_spec, format_name, train, test, name):
    splits = ", ".join(f"{split}: {{path: {split}.txt, format: {format_name}}}" for split in ("train", "test"))
    result = run_spec(
        f"dataset: {{splits: {{{splits}}}}}\nevaluation: {{split: test}}", {"train.txt": train, "test.txt": test}
    )
    assert [found.name for found in result.checks if found.outcome not in ("passed", "skipped")] == [name]
    assert check(result, name).message.startswith("1 of 2 ")


def test_trec_topics_from_one_are_no_row_numbers(run_spec):
    spec = "dataset: {splits: {train: {path: r, format: trec}, test: {path: t, format: trec}}}\n"
    result = run_spec(spec + "evaluation: {split: test}", {"r": "1 0 b 1\n2 0 c 1\n", "t": "1 0 a 1\n1 0 b 0\n"})
    assert (check(result, "id").outcome, check(result, "id").count) == ("failed", 1)


def test_a_judged_value_does_not_hide_a_copied_prompt(run_spec):
    spec = "task: values\ndataset: {splits: {train: r.csv, test: t.csv}}\nevaluation: {split: test}\n"
    files = {"r.csv": "prompt,judge\nhello,5\nwhy,1\n", "t.csv": "prompt,judge\nHello,1\nbye,2\n"}
    result = run_spec(spec + "gates: [{metric: mean(judge), min: 0}]", files)
    assert (check(result, "duplicates").outcome, check(result, "duplicates").count) == ("failed", 1)


RECOMMENDER = "task: ranking\ndataset: {splits: {train: train.csv, test: test.csv}, query: user, id: item}\n"
RECOMMENDER += "evaluation: {split: test}\n"
CLICKS = "user,item,age,ts,label,prediction\n"
PAST = CLICKS + "u1,007,31,1,1,1\nu1,b,31,2,1,2\nu2,c,58,3,1,1\nu2,d,58,4,1,2\n"


@pytest.mark.parametrize(
    ("rows", "leakage", "leaks"),
    [
        ("u1,7,31,5,1,1\nu1,c,31,6,1,2\n", "time: {column: ts}", {}),
        ("u1,c,31,5,1,1\nu2,c,58,6,1,1\nu2,d,58,7,1,2\n", "", {"duplicates": 1}),
        ("u1,c,31,5,1,1\nu1,d,31,4,1,2\nu2,e,58,6,1,1\n", "time: {column: ts}", {"time": 1}),
        ("u1,x,31,9,1,1\nu1,y,31,2,1,2\nu2,y,58,2,1,1\n", "duplicates: {columns: [user, ts]}", {"duplicates": 1}),
    ],
)
def test_a_recommender_has_its_users_in_both_splits(run_spec, rows, leakage, leaks):
    files = {"train.csv": PAST, "test.csv": CLICKS + rows}
    result = run_spec(RECOMMENDER + f"leakage: {{id: false, {leakage}}}", files)
    assert {found.name: found.count for found in result.checks if found.count} == leaks
    assert result.outcome == ("failed" if leaks else "passed")
    assert "A recommender" in check(run_spec(RECOMMENDER, files), "id").message


def test_training_judgments_need_the_named_document_column(run_spec):
    files = {"train.csv": PAST.replace("item", "movie"), "test.csv": CLICKS + "u9,b,20,5,1,1\n"}
    assert_error(run_spec(RECOMMENDER, files), "train.csv", "'item'", "dataset.id")


@pytest.mark.parametrize(("text", "outcome"), [("wool socks", "passed"), ("red shoes", "failed")])
def test_numbered_queries_are_told_apart_by_their_text(run_spec, text, outcome):
    header = "user,text,item,label,prediction\n"
    files = {"train.csv": header + "1,red shoes,d1,1,1\n2,hat,d1,1,1\n", "test.csv": header + f"1,{text},d1,1,1\n"}
    assert run_spec(RECOMMENDER, files).outcome == outcome


def test_documents_without_ids_are_compared_by_their_features(run_spec):
    header = "query,bm25,pagerank,label,prediction\n"
    train = header + "1,12.40712,0.00731,1,1\n1,3.99154,0.01288,0,2\n2,7.10843,0.00046,1,1\n2,1.5521,0.0934,0,2\n"
    test = header + "1,7.10843,0.00046,1,1\n1,1.5521,0.0934,0,2\n2,9.0023,0.0511,1,1\n2,4.7718,0.0027,0,2\n"
    result = run_spec(RECOMMENDER.replace(", query: user, id: item", ""), {"train.csv": train, "test.csv": test})
    assert list(result.sheets[0].rows()) == [("duplicates", "1", "train", "2")]
