import gzip

import pytest

from tests.support import assert_error

SPEC = "task: ranking\ndataset: {{splits: {{test: {{path: qrels, format: trec}}}}}}\npredictions: {}\n"
QRELS = '7 0 café 1\n007 0 "b#1 1\n'
RUN = '7 Q0 x 1 2.5 tag\n7 Q0 café 2 1e-3 tag\n007 Q0 "b#1 1 -4 tag\n'

SAVED = {
    "plain": lambda text: text.encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "padded": lambda text: (" " + text.replace(" ", " \t   ").replace("\n", "  \n ")).encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n \n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "comments": lambda text: ("# made by a script\n" + text).encode(),
    "a line commented out": lambda text: ("#" + text.partition("\n")[0] + "\n" + text).encode(),
    "decomposed": lambda text: text.replace("é", "e\u0301").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_files_as_people_save_them(run_spec, saved):
    for qrels, run in ((SAVED[saved](QRELS), RUN), (QRELS, SAVED[saved](RUN))):
        result = run_spec(SPEC.format("run"), {"qrels": qrels, "run": run})
        assert (result["mrr"], result.examples, result.notes) == (0.75, 2, [])


def test_gzipped_shards(run_spec):
    files = {f"runs/{n}.txt.gz": gzip.compress(line.encode()) for n, line in enumerate(RUN.splitlines())}
    assert run_spec(SPEC.format("runs"), {"qrels": QRELS, **files})["mrr"] == 0.75


def test_lines_survive_the_edges_of_chunks(run_spec):
    run = "".join(f"7  Q0 {'d' * 200}{n} {n} {-n} tag\n" for n in range(12_000)) + "7 Q0 café 0 -1e6 tag\n"
    assert run_spec(SPEC.format("run"), {"qrels": QRELS, "run": run})["mrr"] == pytest.approx(0.5 / 12_001)


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("7 Q0 y 3 0.1", "has 5 fields"),
        ("7 Q0  3 0.1 tag", "has 5 fields"),
        ("7 Q0 y 3 0.1 ", "has 5 fields"),
        ("7 Q0 my file 3 0.1 tag", "has 7 fields"),
        ("7,Q0,y,3,0.1,tag", "has 1 field,"),
        ("7 Q0 y 3 0,1 tag", "the score is '0,1'"),
        ("qid Q0 docno rank score tag", "if it is a header"),
        ("7 Q0 y 3 inf tag", "not a finite number"),
    ],
)
def test_a_bad_line_is_named(run_spec, line, phrase):
    assert_error(run_spec(SPEC.format("run"), {"qrels": QRELS, "run": f"{RUN}\n{line}\n"}), "run, line 5", phrase)


def test_a_run_is_not_judgments(run_spec):
    assert_error(run_spec(SPEC.format("run"), {"qrels": RUN, "run": QRELS}), "qrels, line 1", "judgments has 4")
