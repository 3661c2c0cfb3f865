"""Every recipe of the docs runs as it is written there."""

import re
from pathlib import Path

import pytest

from tests.recipes.files import RECIPES
from tests.support import check

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
SPECS = dict(re.findall(r"^### (.+?)\n.*?```yaml\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("name", {**SPECS, **RECIPES})
@pytest.mark.parametrize("batch_rows", [None, 2])
def test_a_recipe_finds_the_right_value(run_spec, name, batch_rows):
    expected, files = RECIPES[name]
    result = run_spec(SPECS[name], files, batch_rows=batch_rows)
    if isinstance(expected, dict):
        assert {leak: check(result, leak).count for leak in expected} == expected, result
    else:
        assert result.outcome == "passed", result
        assert min(finding.measured.value for finding in result.checks[1].findings) == pytest.approx(expected)
