"""Finding the header among a sheet's first rows, which may hold a title."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.formats import is_named
from pytest_modeleval.sources.values.text import folded

# Such as y_pred, Predicted Label and groundTruth. A lone y could be a yes.
USUAL_NAME = re.compile(
    r"(?!y$)([\s_.#-]*(y(_?hat|_?test)?|true|(ground.?)?truth|actual|expected|pred(ict(ed|ion))?|output|label|class"
    r"|category|target|answer|text|sentence|transcript(ion)?|ref(erence)?|hyp(othesis)?)s?)+",
    re.IGNORECASE,
)


class Header(NamedTuple):
    """`known` counts the names in it that the spec uses."""

    row: int
    cells: list[str]
    known: int


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str], may_have_title: bool = True) -> Header | None:
    """The first row with the most names that the spec uses; without any, the first that is as full as the data."""
    patterns = [re.escape(folded(name)).replace(r"\*", ".+") for name in expected if name.strip() != "*"]
    is_expected = re.compile("|".join(patterns) or "(?!)").fullmatch
    filled = [index for index, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not filled:
        return None
    if not may_have_title:
        return Header(filled[0], list(rows[filled[0]]), 0)
    width = Counter(len(rows[index]) for index in reversed(filled)).most_common(1)[0][0]
    most_filled = max(sum(bool(cell.strip()) for cell in rows[index]) for index in filled)
    full = [index for index in filled if sum(bool(cell.strip()) for cell in rows[index]) >= min(2, most_filled)]
    first_full = next((index for index in full if len(rows[index]) == width), filled[0])
    # Data may hold a column's name by chance, so only the rows around the first full one can be the header.
    candidates = [index for index in filled if index <= first_full] + [i for i in full if i > first_full][:3]
    known = {index: len({cell for cell in map(folded, rows[index]) if is_expected(cell)}) for index in candidates}
    best = max(candidates, key=lambda index: (known[index], index == first_full, -index))
    is_numbers = all(cell.isdigit() for cell in map(folded, rows[best]) if is_expected(cell))
    if best > first_full and (known[best] < min(2, width) or is_numbers):
        best = first_full
    if width == 1 and not known[best]:
        # A title is as wide as a single column, and only a blank row sets it apart.
        set_apart = (index for index in candidates if index - 1 not in filled)
        best = next((index for index in set_apart if USUAL_NAME.fullmatch(rows[index][0].strip())), best)
    cells = [unicodedata.normalize("NFC", cell.strip()) for cell in rows[best]]
    # `numpy.savetxt` makes its header a comment.
    if cells[0].startswith("# ") and is_expected(folded(cells[0][2:])) and not is_expected(folded(cells[0])):
        return Header(best, [cells[0][2:], *cells[1:]], known[best] + 1)
    return Header(best, cells, known[best])


def named_columns(header: Header, place: str) -> dict[str, int]:
    """Each name with its position, but for an unnamed index."""
    named = [(cell, position) for position, cell in enumerate(header.cells) if is_named(cell)]
    if repeated := [cell for cell, count in Counter(cell for cell, _ in named).items() if count > 1]:
        raise InputError(f"{place}: the header has the column {shown(repeated[0])} twice. Rename or remove one.")
    return dict(named)
