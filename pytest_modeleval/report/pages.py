"""report.html and summary.md, through the templates."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from pytest_modeleval.results import RunResult, digits


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("pytest_modeleval"),
        autoescape=lambda name: str(name).endswith(".html"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(digits=digits, text=_markdown_text)
    return environment


def _markdown_text(text: str) -> str:
    return re.sub(r"[^\w .,]|_", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))


def html_page(run: RunResult) -> str:
    return _templates().get_template("report.html").render(run=run)


def markdown_summary(run: RunResult) -> str:
    return _templates().get_template("summary.md").render(run=run)
