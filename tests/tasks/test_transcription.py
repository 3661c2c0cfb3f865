import json
import unicodedata
from itertools import groupby

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_modeleval import score
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.words import Words, composed, words_of
from pytest_modeleval.metrics.edits import word_distances
from tests.support import assert_error, check

SPEC = "task: transcription\ndataset: {splits: {test: %s}}\n"
WORDS = ["a", "A", "b", "née", "語", "eight_88", "eight_889", "a_word_of_three_eights_1", "a_word_of_three_eights_2"]
texts = st.lists(st.sampled_from(WORDS), max_size=10).map(" ".join)


def assert_agrees_with_jiwer(references, outputs):
    result, theirs = score("transcription", references, label=outputs), jiwer.process_words(references, outputs)
    words = theirs.hits + theirs.substitutions + theirs.deletions
    assert (result["wer"], result["cer"]) == pytest.approx((theirs.wer, jiwer.cer(references, outputs)))
    for kind in ("substitution", "deletion", "insertion"):
        assert result[f"{kind}_rate"] == pytest.approx(getattr(theirs, f"{kind}s") / words)


@given(st.lists(st.tuples(texts, texts), max_size=10))
def test_agrees_with_jiwer(pairs):
    assert_agrees_with_jiwer(*map(list, zip((" a  b", "a b "), *pairs, strict=True)))


def test_agrees_with_jiwer_across_blocks_and_on_a_large_vocabulary():
    random = np.random.default_rng(0)
    words = random.integers(0, 10**12, (1000, 20))
    outputs = np.where(random.random(words.shape) < 0.1, np.roll(words, 1, axis=1), words)
    assert_agrees_with_jiwer(*([" ".join(map(str, row)) for row in side.tolist()] for side in (words, outputs)))


@given(st.lists(st.text("ab \t\n\0\x01\xa0\u3000é\ud800", max_size=30), max_size=6))
def test_words_in_bulk_are_those_of_each_text(cells):
    words, expected = Words.of(cells), list(map(words_of, cells))
    flat, positions = [word for row in expected for word in row], np.flatnonzero(words.codes)
    assert words.texts_at(positions) == flat
    assert words.counts().tolist() == list(map(len, expected)) == list(map(len, words.comparable()))
    assert (
        len(set(flat)) == len(set(words.codes[positions])) == len(set(zip(flat, words.codes[positions], strict=True)))
    )


@given(st.lists(st.text("aé語е\u0301\u212b\u1100\u1161\u0b47\u0b3e", max_size=3), max_size=3))
def test_composing_skips_only_what_is_composed(cells):
    assert composed(cells) == [unicodedata.normalize("NFC", cell) for cell in cells]


@given(texts, texts, texts)
def test_edit_distance_is_a_metric(x, y, z):
    xx, xy, yx, yz, xz = word_distances(
        np.array([x, x, y, y, x], object), np.array([f"{x} ", y, x, z, z], object)
    ).edits
    assert xx == 0 and xy == yx and (xy == 0) == (x == y) and xz <= xy + yz


def test_empty_references():
    assert score("transcription", ["open the door", ""], label=["open the door", "thanks"])["wer"] == 1 / 3
    result = score("transcription", ["", ""], label=["", "thanks"])
    assert (result["wer"], result["sequence_error"], result["ctc_error"]) == (None, 0.5, 0.5)


@pytest.mark.parametrize(
    ("rows", "wer"),
    [
        ("null,null\neins,zwei", 1 / 2),
        ("007 1.0,7 1.0\nTrue,true", 2 / 3),
        ("[noise] hi [laugh],[noise] ho [laugh]", 1 / 3),
        ("caf\u00e9 au,cafe\u0301 eau", 1 / 2),
        ("\"['new york', 'is']\",\"['new', 'york', 'is']\"", 1),
        ("[1 2 3 4],[1 2 4]\n[],[]", 1 / 4),
    ],
)
def test_cells_of_a_table(run_spec, rows, wer):
    assert run_spec(SPEC % "t.csv", {"t.csv": f"label,prediction\n{rows}\n"})["wer"] == pytest.approx(wer)


def test_token_lists_are_compared_as_written():
    assert score("transcription", [["1.0", "True", "a", " "]], label=[["1", "true", "a", " "]])["wer"] == 0.5


def test_normalisation():
    def rates(*steps):
        options = {"normalize": list(steps)}
        result = score("transcription", ["Don’t — stop, Émile!"], label=["dont stop émile"], options=options)
        return result["wer"], result["cer"] == 0

    assert [rates(), rates("punctuation"), rates("lowercase", "punctuation")] == [(1, False), (2 / 3, False), (0, True)]


def frames(paths, width):
    return [np.eye(width)[path].tolist() for path in paths]


def test_ctc_error_of_frames():
    scores = frames([[0, 0, 3, 0, 1, 1], [1, 3, 2, 2], [2, 3, 3], [0, 3]], 4)
    result = score("transcription", [[0, 1], [1, 0, 2, 2], [2], [1]], scores=scores)
    names = ["ctc_error", "sequence_error", "wer", "substitution_rate", "deletion_rate", "insertion_rate"]
    assert [result[name] for name in names] == pytest.approx([11 / 24, 3 / 4, 4 / 8, 1 / 8, 2 / 8, 1 / 8])
    assert "cer" not in {row.metric for row in result.metrics}


@given(st.lists(st.lists(st.integers(0, 2), max_size=8), min_size=1, max_size=6), st.integers(0, 2))
def test_best_path_equals_a_plain_loop(paths, blank):
    truth = [[index for index, _ in groupby(path) if index != blank] for path in paths]
    assert score("transcription", truth, logits=frames(paths, 3), options={"blank": blank})["sequence_error"] == 0


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ({"vocabulary": ["a", "b", " "]}, [0, 0, 1, 2, 1, 3, 1]),
        ({"vocabulary": ["a", "b", "|"], "blank": "first"}, [1, 2, 3, 0, 3, 2, 0, 2]),
        ({"vocabulary": ["<pad>", "▁ab", "▁b", "b"], "blank": "<pad>"}, [1, 0, 2, 3]),
        ({"vocabulary": ["ab", "b", "##b"]}, [0, 1, 2]),
        ({"vocabulary": ["ab", "bb", "ba"]}, [0, 3, 1]),
    ],
)
def test_a_vocabulary_spells_the_frames(options, path):
    result = score("transcription", ["ab ba"], probabilities=np.eye(4)[None, path], options=options)
    assert (result["wer"], result["cer"]) == (0.5, 0.2)


def test_letters_without_a_space_spell_one_word():
    result = score("transcription", ["abba"], scores=frames([[0, 1, 1, 0]], 3), options={"vocabulary": ["a", "b"]})
    assert (result["wer"], result["cer"], result["ctc_error"]) == (1, 0.25, 0.25)


@pytest.mark.parametrize(
    ("name", "content"),
    [("v.txt", b"a\n \nb\n"), ("v.txt", b"b 2\r\na 0\r\n<space> 1\r\n"), ("v.json", b'{"b": 2, "a": 0, "|": 1}')],
)
def test_vocabulary_files(run_spec, name, content):
    files = {name: content, "t.jsonl": json.dumps({"label": "a b", "f": frames([[0, 1, 3, 2]], 4)[0]})}
    assert (
        run_spec(SPEC % "t.jsonl" + f"predictions: {{scores: f}}\noptions: {{vocabulary: {name}}}", files)["cer"] == 0
    )


@pytest.mark.parametrize(
    ("truth", "outputs", "options", "message"),
    [
        ([[0, 2]], {"scores": frames([[0]], 3)}, {}, "row 1, entry 2.*the blank"),
        (["a", ["b"]], {"label": ["a", "b"]}, {}, "row 2.*a list where other rows hold text"),
        ([[7]], {"scores": frames([[0]], 3)}, {}, "a frame has 3 scores"),
        (["hi"], {"scores": frames([[0]], 3)}, {}, "options.vocabulary"),
        (["hi there"], {"label": [[3, 4]]}, {}, "options.vocabulary"),
        (["a"], {"label": [[0, 4]]}, {"vocabulary": ["a"]}, "entry 2.*1 symbol"),
        (["a"], {"scores": frames([[0]], 3)}, {"vocabulary": ["a"]}, "3 scores per frame"),
        (["a"], {"scores": frames([[1]], 3)}, {"vocabulary": ["<pad>", "a", "b"]}, "options.blank"),
        ([[0]], {"scores": frames([[0]], 3)}, {"blank": 3}, "Count them from 0"),
        ([[0]], {"label": [[0]]}, {"blank": 3}, "no effect"),
        ([[0]], {"scores": [[[1, 0], [float("nan"), 0]]]}, {}, "row 1, entry 2.*finite"),
        ([[0]], {"scores": [[[1, 0], [1, 0], [1]]]}, {}, "row 1, entry 3"),
        ([[0]], {"probabilities": [[[3, 0]]]}, {}, "between 0 and 1"),
        ([[0]], {"scores": [[1, 0]]}, {}, "for each token or frame"),
    ],
)
def test_malformed_input(truth, outputs, options, message):
    with pytest.raises(InputError, match=message):
        score("transcription", truth, options=options, **outputs)


def test_the_worst_utterances_are_aligned(run_spec):
    long = " ".join(map(str, range(400)))
    table = f"id,label,prediction,old\nx,a b,a b,a\ny,a b c d,z b d e f,a b c d\nz,{long},{long.replace(' 200', '')},\n"
    result = run_spec(SPEC % "t.csv" + "baseline: {label: old}", {"t.csv": table})
    worst, cut = next(figure for figure in result.figures if figure.kind == "alignments").utterances
    assert (worst.id, worst.pairs[:2], worst.baseline[0]) == ("y", [("a", "z"), ("b", "b")], ("a", "a"))
    assert ("200", "") in cut.pairs and len(cut.pairs) < 160


def test_a_transcript_in_two_splits_is_a_leak(run_spec):
    spec = "task: transcription\ndataset: {splits: {train: a.csv, test: b.csv}}\nevaluation: {split: test}"
    files = {"a.csv": "id,label\na,Open it\nb,shut it\n", "b.csv": "id,label,prediction\nc,open it,x\nd,go,go\n"}
    leak = check(run_spec(spec, files), "duplicates")
    assert (leak.outcome, leak.count) == ("failed", 1)


def test_a_snapshot_notices_another_reference(run_spec):
    spec = SPEC + "baseline: {snapshot: s.json}\ngates: [{metric: wer, max_regression: 0}]"
    run_spec(spec % "t.jsonl", {"t.jsonl": '{"label": ["a", "b"], "prediction": ["a"]}'}, update_baseline=True)
    assert run_spec(spec % "t.csv", {"t.csv": "label,prediction\na b,b\n"}).outcome == "passed"
    assert_error(run_spec(spec % "t.csv", {"t.csv": "label,prediction\nb a,b\n"}), "s.json")


def test_padding_is_no_token():
    assert score("transcription", np.array([[0, 1, -100]]), label=np.array([[0, 1, -1]]))["wer"] == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", '{"label": ["1", "2"], "prediction": [1, 2]}'),
        ("t.csv", "label,prediction\n['1' '2'],[1 2]"),
    ],
)
def test_quoted_digits_are_symbols_and_bare_ones_indexes(run_spec, name, content):
    assert run_spec(SPEC % name + "options: {vocabulary: [9, 2, 1]}", {name: content})["sequence_error"] == 1
