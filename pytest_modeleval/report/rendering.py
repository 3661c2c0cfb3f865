"""The templates, and keeping what they give within a size."""

import html
import re
from collections.abc import Callable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pytest_modeleval.report.phrases import MARKS, clipped

# GitHub looks for mentions, references, emoji and links after it decodes entities. A word joiner hides them.
_LINK_STARTS = re.compile(
    r"(?<![a-z0-9])@|@(?![\d.]+(?![\w.-])|(?:recall|precision)=)|#|:(?=[^\s\d])|(?<!\w):(?=\d)|www(?=\.)|\bgh(?=-\d)",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"[<>&|\\`*~$\[\]]|(?<![^\W_])_|_(?![^\W_])")
_NAMED_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def markdown_text(text: str) -> str:
    """Text that shows as it is written, within a line of Markdown or of HTML."""
    unlinked = _LINK_STARTS.sub("\\g<0>\u2060", clipped(text, len(text)))
    return _MARKUP.sub(lambda mark: _NAMED_ENTITIES.get(mark[0]) or f"&#{ord(mark[0])};", unlinked)


def _with_code(message: str) -> Markup:
    """Messages put a spec's keys in backticks."""
    return Markup(re.sub(r"(?<!\S)`([^`\n]+)`", r"<code>\1</code>", html.escape(message)))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("pytest_modeleval"),
        autoescape=lambda name: str(name).endswith(".html"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,
    )
    environment.filters.update(text=markdown_text, prose=_with_code)
    environment.globals.update(marks=MARKS)
    return environment


def render(template: str, **context: object) -> str:
    return _templates().get_template(template).render(context)


def asset(name: str) -> str:
    """A file of the templates' folder, as it is."""
    return PackageLoader("pytest_modeleval").get_source(_templates(), name)[0]


def size(text: str) -> int:
    """In bytes, which is never less than a count of characters."""
    return len(text.encode())


def fitted(render_first: Callable[[int], str], count: int, room: int) -> str:
    """The first `count` items of a list, or as many fewer as fit in `room`."""
    while size(text := render_first(count)) > room and count > 0:
        count = max(0, min(count - 1, count * room // size(text)))
    return text
