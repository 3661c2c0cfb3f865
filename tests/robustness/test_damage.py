"""A damaged spec or file gives the right value or a clean error: never a crash, and never a false green."""

import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_modeleval import evaluate
from tests.robustness.samples import SAMPLES

pytestmark = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
quick = settings(max_examples=max(settings().max_examples // 4, 1))

TOKEN = re.compile(rb"[\w.]+|[^\w\s]")
JUNK = ["", "x", "-1", "0", "0.5", "1e999", "nan", "null", "true", "[]", "{}", "[[1]]", '"', "é", "9" * 25, "\0", "*"]


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def evaluated(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(as_bytes(content))
        result = evaluate(Path(folder, "case.eval.yaml"))
    for check in result.checks:
        assert "an unexpected" not in check.message, check.details
        assert check.message or check.outcome != "error"
    return result


def files_of(sample):
    return sample.files | {"case.eval.yaml": sample.spec}


@st.composite
def with_other_lines(draw, content):
    """Cut after a line, or with a line dropped or repeated."""
    lines = as_bytes(content).splitlines(keepends=True)
    at = draw(st.sampled_from(range(len(lines))))
    return b"".join(lines[:at] + draw(st.sampled_from([[], lines[at + 1 :], [lines[at], *lines[at:]]])))


@st.composite
def damaged(draw, content):
    content, random = as_bytes(content), draw(st.randoms(use_true_random=True))
    token, junk = random.choice(list(TOKEN.finditer(content))), random.choice(JUNK).encode()
    at = random.randrange(len(content))
    retyped = content[: token.start()] + junk + content[token.end() :]
    flipped = content[:at] + random.randbytes(1) + content[at + 1 :]
    return random.choice([retyped, retyped, retyped, flipped, content[:at], draw(with_other_lines(content))])


def test_the_whole_sample_fails_its_gate(sample):
    result = evaluated(files_of(sample))
    assert (result.outcome, result[sample.metric]) == ("failed", pytest.approx(sample.value))


@quick
@given(st.data())
def test_lost_or_repeated_predictions_never_change_the_value(sample, data):
    name = list(sample.files)[-1]
    result = evaluated(files_of(sample) | {name: data.draw(with_other_lines(sample.files[name]))})
    assert result.outcome != "passed"
    if result.outcome != "error" and sample.is_complete:
        assert result[sample.metric] == pytest.approx(sample.value)


@quick
@given(st.data())
def test_damaged_predictions_never_pass(sample, data):
    name = list(sample.files)[-1]
    assert evaluated(files_of(sample) | {name: data.draw(damaged(sample.files[name]))}).outcome in ("failed", "error")


@quick
@given(st.data())
def test_a_damaged_truth_is_judged_or_refused(sample, data):
    name = data.draw(st.sampled_from(list(sample.files)[:-1]))
    result = evaluated(files_of(sample) | {name: data.draw(damaged(sample.files[name]))})
    assert result.outcome == "error" or 0 <= result[sample.metric] < float("inf")


@quick
@given(st.data())
def test_a_damaged_spec_passes_only_if_its_gate_was_hit(sample, data):
    spec = data.draw(damaged(sample.spec))
    result = evaluated(files_of(sample) | {"case.eval.yaml": spec})
    assert result.outcome in ("failed", "error") or sample.gate.encode() not in spec
