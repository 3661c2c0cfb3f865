from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from pytest_modeleval.tasks.transcription.alternations import _searched
from tests.support import assert_error, check

SPEC = "task: transcription\ndataset: {splits: {test: {path: ref, format: %s}}}\npredictions: %s"


@pytest.mark.parametrize(
    ("format", "references", "outputs"),
    [
        ("kaldi", "007 a b c\n7 (é) d\nu3\n", "u3 x\n7 (é) d\n007 a c\n"),
        ("kaldi", "\ufeff007\ta  b c \r\n\r\n7 (é)\td\r\nu3 \r\n", "extra y\n u3 x\n7 (é) d\n007 a c"),
        ("trn", "a b c (s-1)\n(é) d (S-2)\n(s-3)\n", "x (S-3)\n(é) d (s-2)\na c (s-1)\n"),
        ("trn", ";; note\na  b\tc(s-1) \r\n\r\n(é) d ( s-2 )\r\n (s-3)", "x (s-3 -210)\n(é) d (s-2 -5)\na c (s-1 0)\n"),
    ],
)
def test_layouts_give_one_result(run_spec, format, references, outputs):
    result = run_spec(SPEC % (format, "hyp"), {"ref": references.encode(), "hyp": outputs.encode()})
    assert (result.examples, result["wer"], result["cer"]) == (3, 2 / 5, 3 / 10)


def test_trn_ids_match_a_table_in_any_case(run_spec):
    files = {"ref": "a b (Ab)\nc d (cd)\n", "hyp.csv": "id,prediction\nCD,c d\naB,a\n"}
    assert run_spec(SPEC % ("trn", "hyp.csv"), files)["wer"] == 0.25


@pytest.mark.parametrize(
    ("format", "references", "outputs", "phrases"),
    [
        ("kaldi", "u1 a\nU2 b\n", "u1 a\nu2 b\n", ["no prediction", "U2"]),
        ("kaldi", "u1 a\n\nu1 b\n", "u1 a\n", ["ref, line 3", "repeated"]),
        ("kaldi", "u1 a\n", "", ["no prediction"]),
        ("trn", "a (u1)\nb (U1)\n", "a (u1)\n", ["ref, line 2", "repeated"]),
        ("trn", "a (u1)\n", b"\na u1\n", ["hyp, line 2", "words (id)"]),
        ("trn", "a ()\n", "a (u1)\n", ["ref, line 1"]),
        ("trn", "{ a / b (u1)\n", "a (u1)\n", ["ref, line 1 (id 'u1')", "lacks its `}`"]),
        ("trn", "a } (u1)\n", "a (u1)\n", ["ref, line 1", "closes no"]),
        ("trn", "a (u1)\n", "{ a / b } (u1)\n", ["hyp, line 1", "only a reference"]),
    ],
)
def test_faults_name_the_line(run_spec, format, references, outputs, phrases):
    assert_error(run_spec(SPEC % (format, "hyp"), {"ref": references, "hyp": outputs}), *phrases)


@pytest.mark.parametrize(
    ("reference", "output", "wer"),
    [
        ("x { it's / it is } y", "x it is z", 1 / 4),
        ("x {it's/it is} y", "x its z", 1 / 3),
        ("x { uh / @ } y", "x y", 0),
        ("x { uh / @ } y", "x um y", 1 / 2),
        ("{ and/or / { a / b } c } 1/2", "andor 12", 0),
        ("{ and/or / { a / b } c } x", "b c y", 1 / 3),
        ("{ a / b / @ } " * 40, "a b " * 10 + "c", 1 / 20),
    ],
)
def test_the_closest_alternative_counts(run_spec, reference, output, wer):
    spec = SPEC % ("trn", "hyp") + "\noptions: {normalize: punctuation}"
    assert run_spec(spec, {"ref": f"{reference} (u)", "hyp": f"{output} (u)"})["wer"] == pytest.approx(wer)


wordings = st.lists(st.sampled_from("abc"), max_size=3)


@given(st.lists(st.lists(wordings.map(" ".join), min_size=1, max_size=3), max_size=5), wordings, wordings)
def test_the_search_finds_the_best_of_all_readings(choices, start, end):
    def cost(reading):
        return Levenshtein.distance(reading, start + end), len(reading)

    readings = [" ".join(parts).split() for parts in product(*choices)]
    found = _searched(choices, start + end).split()
    assert found in readings
    np.testing.assert_equal(cost(found), min(map(cost, readings)))


@pytest.mark.parametrize("task", ["", "task: transcription\npredictions: hyp\n"])
@pytest.mark.parametrize(
    ("format", "train", "test", "hyp"),
    [
        ("kaldi", "a Open it\nb shut it\n", "c open it\nb go\ne stop\n", "c\nb\ne\n"),
        ("trn", "Open it (a)\nshut it (B)\n", "open it (c)\ngo (b)\nstop (e)\n", "(c)\n(b)\n(e)\n"),
    ],
)
def test_shared_transcripts_and_ids_are_leaks(run_spec, task, format, train, test, hyp):
    splits = f"train: {{path: train, format: {format}}}, test: {{path: test, format: {format}}}"
    spec = f"{task}dataset: {{splits: {{{splits}}}}}\n"
    result = run_spec(spec + "evaluation: {split: test}", {"train": train, "test": test, "hyp": hyp})
    assert [(check(result, name).outcome, check(result, name).count) for name in ("id", "duplicates")] == [
        ("failed", 1)
    ] * 2


def test_the_references_are_never_their_own_predictions(run_spec):
    assert_error(run_spec(SPEC % ("kaldi", "{label: text}"), {"ref": "u1 a\n"}), "only the references")
