import pytest

from pytest_modeleval import score
from tests.support import assert_error

TIDY = """
    def spoken(text):
        return text.replace("mr.", " mister ")

    class Tidier:
        def __call__(self, text):
            return spoken(text)

    def words(text):
        return text.split()

    def broken(text):
        raise KeyError(text)
"""
FILES = {"tidy.py": TIDY, "t.csv": "label,prediction\nmister li pays,Mr. Li pays\nMr. Wu,mister wu\n"}
SPEC = "task: %s\ndataset: {splits: {test: t.csv}}\noptions: {normalize: [%s]}\n"


@pytest.mark.parametrize("batch_rows", [None, 1])
@pytest.mark.parametrize("name", ["spoken", "Tidier"])
def test_a_users_function_is_applied_to_both_sides(run_spec, name, batch_rows):
    steps = f'lowercase, "tidy:{name}"'
    assert run_spec(SPEC % ("transcription", steps), FILES, batch_rows=batch_rows)["cer"] == 0
    assert run_spec(SPEC % ("generation", steps), batch_rows=batch_rows)["chrf"] == 1


def test_steps_run_in_their_order(run_spec):
    assert run_spec(SPEC % ("transcription", '"tidy:spoken", lowercase'), FILES)["wer"] == 0.4


@pytest.mark.parametrize(
    ("step", "phrase"),
    [
        ("tidy:words", "returned list"),
        ("tidy:broken", "tidy:broken raised KeyError"),
        ("tidy:spokn", "Did you mean 'spoken'"),
        ("tidi:spoken", "Did you mean 'tidy'"),
        ("tidy.py:spoken", "module:function"),
        ("lower", "'lowercase'"),
    ],
)
def test_a_bad_step(run_spec, step, phrase):
    result = run_spec(SPEC % ("transcription", f'"{step}"'), FILES)
    assert_error(result, phrase)
    assert "mister" not in result.checks[0].message


def test_python_may_give_the_function_itself():
    result = score("transcription", ["Yes"], label=["yES"], options={"normalize": [str.upper]})
    assert result["wer"] == 0
    assert "builtins:str.upper" in result.notes[0]


def test_a_turkish_dotted_capital_is_an_i():
    result = score("transcription", ["İki İz"], label=["iki " + "İz".lower()], options={"normalize": "lowercase"})
    assert result["cer"] == 0


def test_removing_punctuation_keeps_the_lines_of_a_summary():
    options = {"normalize": "punctuation"}
    assert (
        score("generation", ["a b.\nc d"], label=["c d.\na b"], metrics="rougeLsum", options=options)["rougeLsum"] == 1
    )
