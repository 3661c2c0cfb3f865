"""What the docs and the examples show must work."""

import re
import shutil
from functools import cache
from pathlib import Path
from textwrap import dedent

import pytest
import yaml
from jsonschema import Draft202012Validator

from pytest_modeleval import evaluate_matrix
from pytest_modeleval.cli.schema import spec_schema
from pytest_modeleval.engine.plan import make_plan
from pytest_modeleval.metrics import user_metrics
from pytest_modeleval.spec.document import parse_document
from pytest_modeleval.spec.fleet import specs_in

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SPECS = sorted(ROOT.glob("examples/**/*.eval.y*ml"))
FAILING = ROOT / "examples/failing/churn.eval.yaml"
BLOCK = re.compile(r"^( *)```(yaml|python)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
CI_KEYS = re.compile(r"^[\s-]*(jobs|steps|script):", re.MULTILINE)
# A block without a `dataset` is judged as part of this spec.
MINIMAL = {"task": "multiclass", "dataset": "{splits: {test: test.csv}}"}


def relative(path):
    return path.relative_to(ROOT).as_posix()


@cache
def validator():
    return Draft202012Validator(spec_schema())


def check_spec(text, name):
    for document in specs_in(parse_document(text.encode(), name, (ROOT / name).parent)):
        make_plan(document)
    validator().validate(yaml.safe_load(text))


def check_yaml(text, name):
    keys = yaml.load(text, yaml.BaseLoader)
    if not CI_KEYS.search(text):
        added = {} if "dataset" in keys else {key: value for key, value in MINIMAL.items() if key not in keys}
        check_spec(text + "".join(f"{key}: {value}\n" for key, value in added.items()), name)


@pytest.mark.parametrize("page", PAGES, ids=relative)
def test_the_blocks_of_a_page(page, pytester, monkeypatch):
    """In order, so that a block may use what an earlier one defined, in a folder with a copy of the examples."""
    monkeypatch.setattr(user_metrics, "_registered", {})
    text, names = page.read_text(encoding="utf-8"), {"__name__": "docs"}
    for block in BLOCK.finditer(text):
        # Empty lines in front make errors give the page's own line numbers.
        code = "\n" * text.count("\n", 0, block.start(3)) + dedent(block[3])
        if block[2] == "yaml":
            check_yaml(code, relative(page))
            continue
        if "examples/" in code:
            shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)
        if re.search(r"^def test_", code, re.MULTILINE):
            module = pytester.makepyfile(**{f"test_block_{block.start()}": code})
            assert pytester.runpytest(module).ret == pytest.ExitCode.OK
        else:
            exec(compile(code, page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=relative)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_failing_example_says_what_the_readme_shows():
    (result,) = evaluate_matrix(FAILING)
    explanation = result.checks[1].message.splitlines()[-1]
    assert "area_code=415" in explanation
    assert explanation in " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())


@pytest.mark.parametrize("spec", [spec for spec in SPECS if spec != FAILING], ids=relative)
def test_an_example_passes(spec):
    for result in evaluate_matrix(spec):
        assert result.outcome == "passed", result


@pytest.mark.parametrize("spec", [*SPECS, ROOT / "examples/live/ner/entities.yaml"], ids=relative)
def test_an_example_fits_the_schema(spec):
    check_spec(spec.read_text(encoding="utf-8"), relative(spec))
