import gzip

import pytest

from tests.support import assert_error, check

TWO_FILES = "task: tagging\ndataset: {splits: {test: {path: gold.txt, format: conll}}}\npredictions: {path: out.txt%s}"
ONE_FILE = "task: tagging\ndataset: {splits: {test: {path: %s, format: conll}}, label: %s}\npredictions: {label: %s}"
GOLD = "Ada B-PER\nKing I-PER\nran O\n\n#tag B-ORG\n# O\n"
BOTH = "Ada B-PER B-PER\nKing I-PER I-PER\nran O O\n\n#tag B-ORG O\n# O O\n"


@pytest.mark.parametrize(
    "text",
    [
        BOTH,
        BOTH.replace(" ", "\t").replace("\n", "\r\n"),
        "\ufeff\n\n" + BOTH.replace(" ", "   ").replace("\n\n", " \n \t\n\n").rstrip(),
        "-DOCSTART- -X- O O\n\n" + BOTH.replace("\n\n", "\n-DOCSTART-\n"),
        "# sent_id = 1\n# a longer remark here\n" + BOTH.replace("\n\n", "\n\n# id =2\n"),
        BOTH.replace(" ", "\t").replace("King", "of the North").replace("ran", " "),
        "# text\n1 Ada B-PER B-PER\n2-3 x _ _\n2 K I-PER I-PER\n3 r O O\n3.1 e _ _\n\n#\tweb\n1 t B-ORG O\n2 # O O\n",
        "B-PER B-PER\nI-PER I-PER\nO O\n\nB-ORG O\nO O\n",
    ],
)
def test_layouts_give_one_result(run_spec, text):
    result = run_spec(ONE_FILE % ("t.gz", -2, -1), {"t.gz": gzip.compress(text.encode())})
    assert (result.examples, result["recall_micro"], result["token_accuracy"]) == (2, 0.5, 0.8)


def test_columns_count_from_one(run_spec):
    assert run_spec(ONE_FILE % ("t.txt", 3, 2), {"t.txt": BOTH})["precision_micro"] == 0.5


def test_the_tag_may_come_before_the_token(run_spec):
    spec = TWO_FILES.replace("conll}}}", "conll}}, label: 1}") % ", label: 1"
    assert run_spec(spec, {"gold.txt": "B-X Ada\nB-X Bo\n", "out.txt": "B-X Ada\nO Bo\n"})["recall_micro"] == 0.5


@pytest.mark.parametrize("predictions", [BOTH, BOTH.replace("Ada", "ada"), "B-PER\nI-PER\nO\n\nO\nO\n"])
def test_predictions_in_a_file_of_their_own(run_spec, predictions):
    assert run_spec(TWO_FILES % "", {"gold.txt": GOLD, "out.txt": predictions})["recall_micro"] == 0.5


@pytest.mark.parametrize(
    ("predictions", "phrases"),
    [
        (GOLD.replace("King", "Queen"), ["out.txt, line 2 has the token 'Queen'", "gold.txt, line 2 has the token"]),
        (GOLD.replace("ran O\n", ""), ["out.txt, line 2 ends the sentence", "gold.txt, line 3"]),
        (GOLD.replace("\n\n", "\n"), ["out.txt, line 4", "gold.txt, line 3 ends the sentence"]),
        (GOLD.partition("\n\n")[0], ["out.txt has 1", "gold.txt has 2"]),
        (GOLD.replace("ran O", "ran"), ["out.txt, line 3 has 1 column where others have 2"]),
        (GOLD.replace("#tag B-ORG", "#tag"), ["out.txt, line 5 has 1 column"]),
        (GOLD.replace("# O", "# X"), ["out.txt, line 6", "'X'"]),
        ("\n\n", ["out.txt has no tokens"]),
    ],
)
def test_faults_name_the_line(run_spec, predictions, phrases):
    assert_error(run_spec(TWO_FILES % "", {"gold.txt": GOLD, "out.txt": predictions}), *phrases)


def test_match_position_allows_other_spellings(run_spec):
    files = {"gold.txt": GOLD, "out.txt": GOLD.replace("King", "<unk>")}
    assert run_spec(TWO_FILES % ", match: position", files)["f1_micro"] == 1


@pytest.mark.parametrize(
    ("truth", "prediction", "phrase"),
    [
        (-1, 3, "is the truth"),
        (-1, -1, "is the truth"),
        ("null", -1, "is the truth"),
        ("null", "null", "label: -2"),
        (4, 2, "3 columns"),
    ],
)
def test_the_truth_is_never_its_own_prediction(run_spec, truth, prediction, phrase):
    spec = (
        (ONE_FILE % ("t.txt", truth, prediction)).replace(", label: null", "").replace("predictions: {label: null}", "")
    )
    assert_error(run_spec(spec, {"t.txt": BOTH}), phrase)


def test_an_empty_field_between_tabs_is_an_error(run_spec):
    text = BOTH.replace(" ", "\t").replace("ran\tO", "ran\t")
    assert_error(run_spec(ONE_FILE % ("t.txt", -2, -1), {"t.txt": text}), "line 3: column 2 is empty")


@pytest.mark.parametrize("task", ["", "task: tagging\n"])
def test_a_sentence_in_two_splits_is_a_leak_whatever_its_tags(run_spec, task):
    spec = """
dataset: {label: -2, splits: {train: {path: a.txt, format: conll}, test: {path: b.txt, format: conll}}}
evaluation: {split: test}"""
    result = run_spec(task + spec, {"a.txt": "Bo O\n\nAda O\nKing O\nran O\n", "b.txt": BOTH})
    assert (result.examples, check(result, "duplicates").outcome, check(result, "duplicates").count) == (2, "failed", 1)


def test_lists_of_tokens_are_compared_with_conll_sentences(run_spec):
    spec = "task: tagging\ndataset: {splits: {a: {path: a.txt, format: conll}, b: b.jsonl}}\nevaluation: {split: b}"
    record = '{"tokens": ["Ada", "King", "%s"], "label": "O O O", "prediction": "O O O"}\n'
    assert check(run_spec(spec, {"a.txt": GOLD, "b.jsonl": record % "ran" + record % "sat"}), "duplicates").count == 1
