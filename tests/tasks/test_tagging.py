import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import scheme as strict_schemes
from seqeval.metrics import accuracy_score, classification_report

from pytest_modeleval import score
from pytest_modeleval.core.errors import InputError
from tests.support import assert_error, check

SPEC = "task: tagging\ndataset: {splits: {test: %s}}\n"
IOB_TRUTH, IOB_PREDICTED = [[0, 1, 6, 2, 3, 6, 4]], [[1, 1, 6, 2, 2, 6, 4]]


def micro(truth, predicted, **options):
    result = score("tagging", truth, label=predicted, options=options)
    return [result[f"{name}_micro"] for name in ("precision", "recall", "f1")]


def tagged(prefixes):
    tag = st.sampled_from(["O", *(f"{prefix}-{name}" for prefix in prefixes for name in ("PER", "work-of-art"))])
    token = st.tuples(tag, tag) | tag.map(lambda same: (same, same))
    rows = st.lists(st.lists(token, min_size=1, max_size=12), min_size=1, max_size=10)
    return rows.map(lambda rows: [[[token[side] for token in row] for row in rows] for side in (0, 1)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("prefixes", "scheme"), [("BIES", None), ("BI", "IOB2"), ("IE", "IOE2"), ("BIES", "IOBES"), ("BILU", "BILOU")]
)
@given(data=st.data())
def test_agrees_with_seqeval(prefixes, scheme, data):
    whole = {"BI": ["B-PER"], "IE": ["E-PER"]}.get(prefixes, ["B-PER", f"{prefixes[-2]}-PER"])
    truth, predicted = ([*side, whole] for side in data.draw(tagged(prefixes)))
    result = score("tagging", truth, label=predicted, options={"scheme": scheme, "strict": bool(scheme)})
    mode = {"mode": "strict", "scheme": getattr(strict_schemes, scheme)} if scheme else {}
    for row, values in classification_report(truth, predicted, output_dict=True, zero_division=0, **mode).items():
        for name, theirs in {"precision": "precision", "recall": "recall", "f1": "f1-score"}.items():
            ours = result[f"{name}_{row.split()[0]}"] if row.endswith(" avg") else result[name, row] or 0
            assert ours == pytest.approx(values[theirs]), (name, row)
    assert result["token_accuracy"] == pytest.approx(accuracy_score(truth, predicted))


def written_in(prefixes, spans):
    """`prefixes` are those of a chunk's first, inner and last token, and of a chunk of one."""
    first, inner, last, alone = prefixes
    tags = []
    for name, length in spans:
        marks = [alone] if length == 1 else [first, *inner * (length - 2), last]
        tags += [f"{mark}-{name}" if name else "O" for mark in marks]
    return [tags + ["O"] * (24 - len(tags))]


spans = st.lists(st.tuples(st.sampled_from(["A", "B", None]), st.integers(1, 3)), max_size=7)


@given(spans, spans, spans, st.booleans())
def test_spans_survive_a_change_of_scheme(shared, truth, predicted, strict):
    sides = [[("A", 2), *shared[:2], *own[:5]] for own in (truth, predicted)]
    expected = micro(*(written_in("BIIB", side) for side in sides))
    for prefixes in ("BIIB", "IIEE", "BIES", "BILU", "BMES"):
        assert micro(*(written_in(prefixes, side) for side in sides), strict=strict) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [1 / 2, 2 / 3, 4 / 7]), ({"strict": True}, [1 / 3] * 3), ({"ignore": [1]}, [1, 1, 1])],
)
def test_integer_tags(options, expected):
    assert micro(IOB_TRUTH, IOB_PREDICTED, scheme="IOB", chunk_types=3, **options) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scheme", "integers", "same_chunks"),
    [
        ("plain", [0, 0, 1, 2, 1], "0 0 1 O 1"),
        ("IOE", [0, 1, 1, 0, 4, 2], "I-a E-a E-a E-a O E-b"),
        ("IOBES", [0, 1, 8, 2, 2, 3, 1, 6], "B-a E-a O S-a S-a S-a S-a S-b"),
    ],
)
def test_integer_tags_decode_to_these_chunks(scheme, integers, same_chunks):
    texts = [same_chunks.replace("0", "a").replace("1", "b")]
    assert micro([integers], texts, scheme=scheme, chunk_types=["a", "b"]) == [1, 1, 1]


def test_integer_tags_index_the_declared_tags_and_padding_is_left_out():
    truth, predicted = np.array([[-100, 1, -100, 2, 0, 1]]), np.array([[1, 1, 0, 2, 0, 0]])
    classes = ["O", "B-PER", "I-PER"]
    for outputs in ({"label": predicted}, {"logits": np.eye(3)[predicted]}):
        result = score("tagging", truth, classes=classes, **outputs)
        assert (result["recall", "PER"], result["precision", "PER"], result["token_accuracy"]) == (0.5, 1, 0.75)


def test_a_chunk_opened_by_i_counts_only_in_lenient_mode():
    truth, predicted = [["B-LOC", "I-LOC", "O", "B-ORG"]], [["I-LOC", "I-LOC", "O", "B-ORG"]]
    assert micro(truth, predicted)[2] == 1
    assert micro(truth, predicted, strict=True)[2] == pytest.approx(2 / 3)
    assert "lenient" in score("tagging", truth, label=predicted).notes[0]
    swapped = score("tagging", predicted, label=truth, options={"strict": True})
    assert "strict" in swapped.notes[0] and "The truth itself has 1 ill-formed chunk" in swapped.notes[1]


def test_tags_without_a_prefix_need_the_plain_scheme():
    truth, predicted = [["PER", "O", "ORG"]], [["PER", "O", "O"]]
    assert micro(truth, predicted, scheme="plain")[2] == pytest.approx(2 / 3)
    with pytest.raises(InputError, match=r"row 1, entry 1.*'PER'.*scheme: plain"):
        micro(truth, predicted)


def test_chunks_end_with_their_sentence():
    assert micro([["B-X"], [], ["I-X", "O"]], [["B-X"], [], ["O", "O"]]) == pytest.approx([1, 1 / 2, 2 / 3])


def test_no_chunk_anywhere_is_undefined():
    assert micro([["O", "O"]], [["O", "O"]]) == [None] * 3


def test_more_tags_than_a_byte_holds():
    truth = [[f"B-t{index}", "O"] for index in range(300)]
    assert micro(truth, [*truth[:150], *[["O", "O"]] * 150])[:2] == [1, 0.5]


@pytest.mark.parametrize(
    "cells",
    [
        "B-PER I-PER O B-LOC,B-PER  I-PER O O",
        "\"['B-PER', 'I-PER', 'O', 'B-LOC']\",['B-PER' 'I-PER' 'O' 'O']",
        "B_PER I_PER O B_LOC,b-per i-per o o",
        "PER-B PER-I O LOC-B,B-PER I-PER O O",
    ],
)
def test_ways_to_write_tags_give_one_result_and_fingerprint(run_spec, cells):
    spec = SPEC + "baseline: {snapshot: s.json}\ngates: [{metric: f1_micro, max_regression: 0}]"
    record = {"label": ["B-PER", "I-PER", "O", "B-LOC"], "prediction": ["B-PER", "I-PER", "O", "O"]}
    run_spec(spec % "t.jsonl", {"t.jsonl": json.dumps(record)}, update_baseline=True)
    result = run_spec(spec % "t.csv", {"t.csv": f"label,prediction\n{cells}\n"})
    assert (result.outcome, result["f1_micro"]) == ("passed", pytest.approx(2 / 3))
    moved = run_spec(spec % "t.csv", {"t.csv": "label,prediction\nO B-PER I-PER B-LOC,O O O O\n"})
    assert moved.outcome == "error"


@pytest.mark.parametrize(
    ("row", "options", "phrases"),
    [
        ("b,B-X O,B-X", "{}", ["line 3 (id 'b')", "1 tag", "has 2"]),
        ("b,B-X O,", "{}", ["line 3 (id 'b')", "0 tags"]),
        ("b,B-X O,O S-X", "{scheme: BIO}", ["line 3 (id 'b'), entry 2", "'S-X'", "IOB scheme"]),
        ("b,B-X O,B-X O", "{scheme: plain}", ["line 2", "'B-X'", "plain scheme"]),
        ("b,0 1,0 1", "{}", ["line 3", "integer tag", "chunk_types"]),
        ("b,0 1,0 3", "{scheme: IOB, chunk_types: [X]}", ["entry 2", "from 0 to 2"]),
        ("b,B-Y,B-X", "{chunk_types: [X]}", ["'B-Y'", "not among those declared"]),
        ("b,O,O", "{ignore: X}", ["drops every chunk"]),
        ("b,O,O", "{scheme: IOBX}", ["unknown scheme"]),
        ("b,O,O", "{scheme: IOB1, strict: true}", ["Remove `strict`"]),
    ],
)
def test_malformed_input_names_the_place(run_spec, row, options, phrases):
    files = {"t.csv": f"id,label,prediction\na,B-X,B-X\n{row}\n"}
    assert_error(run_spec(SPEC % "t.csv" + f"options: {options}", files), *phrases)


def test_figures_count_each_kind_of_mistake(run_spec):
    table = "label,prediction,old\nB-A O B-A I-A O B-B O B-B,B-B O B-A O O O B-A B-B,O O O O O O O O\n"
    scores, mistakes = run_spec(SPEC % "t.csv" + "baseline: {label: old}", {"t.csv": table}).figures[:2]
    assert (scores.names, scores.values, scores.baseline) == (["A", "B"], [0, 0.5], [0, 0])
    assert (mistakes.values, mistakes.baseline) == ([1, 1, 1, 1], [0, 0, 4, 0])


def test_a_sentence_in_two_splits_is_a_leak(run_spec):
    def lines(*sentences):
        return "\n".join(
            json.dumps({"tokens": s.split(), "label": ["B-X", "O"], "prediction": ["O"] * 2}) for s in sentences
        )

    spec = "task: tagging\ndataset: {splits: {train: a.jsonl, test: b.jsonl}}\nevaluation: {split: test}"
    result = run_spec(spec, {"a.jsonl": lines("Ada ran", "Bo sat"), "b.jsonl": lines("Cy hid", "ada ran")})
    assert (check(result, "duplicates").outcome, check(result, "duplicates").count) == ("failed", 1)


def test_a_row_per_token_is_refused():
    with pytest.raises(InputError, match=r"row 2.*row per sentence"):
        micro(["B-X", "I-X", "O"], ["B-X", "O", "O"])


@pytest.mark.parametrize("separator", ",;|")
def test_other_separators_are_not_read_as_one_type(separator):
    with pytest.raises(InputError, match="spaces between them"):
        micro([f"B-X{separator}I-X"], [f"B-X{separator}O"])
