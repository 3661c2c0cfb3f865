import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_modeleval import evaluate
from pytest_modeleval.leakage.checks import contained
from pytest_modeleval.leakage.checks.contained import search
from tests.support import assert_error, check

QUESTION = "How many litres of paint are needed to cover a wall of twelve square metres twice?"
FILLER = "The rest of this page is about gardening, tides and the price of bread. " * 20
WORDS = st.lists(st.sampled_from(["a", "b", "internationalisation", "internationalization"]), max_size=14)


def searched(questions, documents, **settings):
    splits = {
        "train": documents if isinstance(documents, str) else {"data": {"text": documents}},
        "test": {"data": {"question": questions}},
    }
    leakage = {"contained": {"column": "question", "in": "text"} | settings}
    return evaluate({"dataset": {"splits": splits}, "evaluation": {"split": "test"}, "leakage": leakage})


def pairs(result):
    assert result.outcome != "error", check(result, "contained")
    return {int(row[1]) - 1: int(row[3]) - 1 for sheet in result.sheets for row in sheet.rows()}


def stands_in(words, document, overlap):
    runs = [" ".join(words[start : start + 8]) for start in range(max(len(words) - 7, 1))]
    return bool(words) and np.mean([f" {run} " in f" {' '.join(document)} " for run in runs]) >= overlap


@given(st.lists(WORDS, min_size=1, max_size=6), st.data(), st.sampled_from([0.25, 0.5, 0.8, 1]))
def test_it_finds_what_comparing_every_pair_does(texts, data, overlap):
    texts = [["b", "a", "b"], *texts]
    quoting = st.tuples(WORDS, st.sampled_from(texts), st.integers(0, 2), WORDS)
    documents = [[*a, *own[cut:], *b] for a, own, cut, b in data.draw(st.lists(quoting, max_size=5))] + [["c"]]
    holders = [[row for row, own in enumerate(documents) if stands_in(text, own, overlap)] for text in texts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contained, "_CHARACTERS_AT_ONCE", data.draw(st.sampled_from([100, 10_000])))
        patch.setattr(search, "_RUNS_AT_ONCE", data.draw(st.sampled_from([4, 10_000])))
        result = searched(list(map(" ".join, texts)), [", ".join(own).upper() for own in documents], overlap=overlap)
    assert pairs(result) == {text: rows[0] for text, rows in enumerate(holders) if rows}


def test_a_hash_never_decides(monkeypatch):
    monkeypatch.setattr(search, "word_hashes", lambda _, starts, ends: (ends - starts).astype(np.uint64))
    assert pairs(searched(["red cat", "big dog"], ["one big cat", "a big dog"])) == {1: 1}


def test_runs_in_different_rows_do_not_add_up():
    words = QUESTION.split()
    assert pairs(searched([QUESTION, "twice bread"], [" ".join(words[:12]), " ".join(words[4:]), "bread"])) == {}


def test_a_shared_template_is_no_leak():
    template = "Answer the following question in one short sentence and say nothing else: "
    questions = [f"{template}what is the capital of the country with the number {n} today?" for n in range(300)]
    documents = [f"{template}tell me a joke number {n}" for n in range(300)]
    assert pairs(searched(questions, [*documents, FILLER + questions[7]], overlap=0.9)) == {7: 300}


def test_any_script():
    questions = ["北京是哪个国家的首都？", "Где находится самое глубокое озеро?", "Cafe\u0301 olé", "上海"]
    documents = ["问题：北京是哪个国家的首都，请回答", "— ГДЕ находится «самое» глубокое озеро", "un CAFÉ, olé!"]
    assert pairs(searched(questions, documents)) == {0: 0, 1: 1, 2: 2}


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl", "t.csv", None])
def test_text_inside_a_chat(tmp_path, name):
    asked = "Päivää:\n" + QUESTION.replace(" to ", "\nto ")
    chats = [[{"role": "user", "content": text}, {"role": "assistant", "content": "Six."}] for text in (FILLER, asked)]
    frame = pd.DataFrame({"text": chats})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert pairs(searched([QUESTION, "Päivää"], str(tmp_path / name) if name else chats)) == {0: 1, 1: 1}


def test_only_the_report_shows_the_passage():
    result = searched(
        [QUESTION], [f"How many litres of paint are needed to go? {FILLER}Q: {QUESTION.upper()} {FILLER}"]
    )
    assert "litres" not in check(result, "contained").message
    (listing,) = result.figures
    passage = listing.rows[0][listing.header.index("Training twin")]
    assert f"bread. Q: {QUESTION.upper()} The rest" in passage and len(passage) < 300


@pytest.mark.parametrize(
    ("questions", "documents", "settings", "phrase"),
    [
        (["?", ""], [FILLER], {}, "'question' holds no words"),
        ([QUESTION], ["", "-"], {}, "'text' holds no words"),
        ([QUESTION], [FILLER], {"in": "txt"}, "Did you mean 'text'"),
        ([QUESTION], [FILLER], {"overlap": 0}, "overlap"),
    ],
)
def test_what_cannot_be_searched(questions, documents, settings, phrase):
    assert_error(searched(questions, documents, **settings), phrase)
