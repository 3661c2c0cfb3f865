import json

import pytest

from tests.support import check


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
