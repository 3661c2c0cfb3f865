"""Lists that are written out, as JSON, Python, numpy and PyTorch print them, and the scalars of those libraries."""

import re

from pytest_modeleval.sources.workspace import literal

# Python and DuckDB read these patterns alike.
_QUOTED = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*{quote}" for quote in "'\"")
_CALL = r"\b(?:(?:np|numpy|torch|tf)\.\w+|[aA]rray|tensor|list|set|frozenset)\("
_KEYWORD = rf",\s*(?:dtype|device|grad_fn|requires_grad|shape|size)=(?:{_QUOTED}|<[^>]*>|\([^)]*\)|[\w.]+)"
_NUMBER = r"[-+]?(?:\d[\d.]*(?:e[-+]?\d+)?|nan|inf)|True|False"
_SCALAR = rf"{_CALL}({_QUOTED}|{_NUMBER})(?:{_KEYWORD})*\)|\bnp\.(True|False)_"
# A list with one entry is how a batch of one example prints.
_LONE_VALUE = rf"{_SCALAR}|{_CALL}\[\s*({_QUOTED}|{_NUMBER})\s*\](?:{_KEYWORD})*\)"
# It starts so even if it was cut short.
_ARRAY = rf"(?s){_CALL}[\[{{].*|(?:frozen)?set\(\)"
# Text in parentheses or braces is a tuple or a set only if it has that outline, and nothing in it but literals.
_OUTLINE = rf"""(?s)\(\)|\((?:(?:{_QUOTED}|[^)'"])*|{_CALL}.*),(?:\s.*)?\)|\{{(?:\(.*\)|(?:{_QUOTED}|[^}}'"])+)\}}"""
_LITERAL = rf"{_QUOTED}|{_KEYWORD}|{_CALL}|(?:np\.)?(?:True|False)_?|None|nan|inf|e[-+]|[-+\d\s.,()\[\]{{}}]"
_ENTRY = rf"-?\d+(\.0*)?(?![\d.])|{_QUOTED}"

_IS_LONE_VALUE = re.compile(_LONE_VALUE)
_IS_ARRAY = re.compile(_ARRAY)
_HAS_OUTLINE = re.compile(_OUTLINE)
_HAS_ONLY_LITERALS = re.compile(f"(?:{_LITERAL})*+")
_LIST_OF_TOKENS = re.compile(rf"\[\s*(({_ENTRY}|{_SCALAR}|\.\.\.(?=,? ))[\s,]*)*+\]")


def is_written_list(text: str) -> bool:
    return (text.startswith("[") and text.endswith("]")) or _is_other_list(text)


def _is_other_list(text: str) -> bool:
    return is_printed_array(text) or bool(_HAS_ONLY_LITERALS.fullmatch(text) and _HAS_OUTLINE.fullmatch(text))


def is_printed_array(text: str) -> bool:
    """Whether it is like `tensor([1, 2])` or `[np.int64(1)]`, which nothing is named."""
    return bool(_IS_ARRAY.fullmatch(text) or (text.startswith("[") and _IS_LONE_VALUE.match(text, 1)))


def is_list_of_tokens(text: str) -> bool:
    """Whether the entries are indexes or are quoted, as those of a text such as `[noise]` are not."""
    return bool(_LIST_OF_TOKENS.fullmatch(text)) or _is_other_list(text)


def unwrapped(text: str) -> str:
    """The value in `tensor(3)`, `np.str_('a')` or `np.True_`. Any other text stays as it is."""
    if not (text.endswith((")", "_")) and (found := _IS_LONE_VALUE.fullmatch(text))):
        return text
    value = next(filter(None, found.groups()))
    return re.sub(r"\\(.)", r"\1", value[1:-1]).strip() if value[0] in "'\"" else value


def unwrapped_sql(text: str) -> str:
    """`unwrapped`, for numbers."""
    value = rf"regexp_replace({text}, {literal(f'^(?:{_LONE_VALUE})$')}, '\1\2\3')"
    return f"CASE WHEN ends_with({text}, ')') THEN {value} ELSE {text} END"


def is_list_sql(text: str) -> str:
    """`is_written_list`."""
    patterns = (_ARRAY, _OUTLINE, f"(?:{_LITERAL})*")
    array, outline, literals = (f"regexp_full_match({text}, {literal(pattern)})" for pattern in patterns)
    return f"""CASE WHEN starts_with({text}, '[') THEN ends_with({text}, ']')
        WHEN contains({text}, '(') OR starts_with({text}, '{{') THEN {array} OR ({outline} AND {literals})
        ELSE false END"""


def entries_sql(text: str) -> str:
    """The entries of a written list as texts, or NULL if it is broken or abridged. Inner lists stay written."""
    is_plain = f"starts_with({text}, '[') AND NOT regexp_matches({text}, '\\(|np\\.|\\.\\.\\.')"
    unquoted = f"regexp_replace(plain, {literal(_QUOTED)}, '', 'g')"
    is_whole = rf"regexp_full_match(plain, '(?s)\[.*\]') AND NOT regexp_matches({unquoted}, '[\[\s,]\.\.\.[\]\s,]')"
    return f"""CASE
        WHEN json_valid({text}) THEN from_json({text}, '["VARCHAR"]')
        WHEN {is_plain} THEN {_plain_entries_sql(text)}
        ELSE list_transform([{_in_brackets_sql(text)}],
            lambda plain: CASE WHEN {is_whole} THEN {_plain_entries_sql("plain")} END)[1] END"""


def _in_brackets_sql(text: str) -> str:
    """The list as Python would print the same values. Quoted text is matched first, and so stays as it is."""
    steps = (
        (rf"({_QUOTED})|{_SCALAR}|{_KEYWORD}", r"\1\2\3"),
        (rf"(?s)^{_CALL}(.*)\)$", r"\1"),
        (r"(?s)^(?:[({](.*?),?\s*[)}])?$", r"[\1]"),
    )
    for pattern, replacement in steps:
        text = f"regexp_replace({text}, {literal(pattern)}, '{replacement}', 'g')"
    return text


def _plain_entries_sql(text: str) -> str:
    # numpy prints arrays without commas, as [1 2] and ['a' 'b'].
    with_commas = rf"""regexp_replace({text}, '([''"\])])\s+([''"\[]|array\(|list\()', '\1, \2', 'g')"""
    return rf"""CASE
        WHEN NOT regexp_matches({text}[2:], '[,''"\[]') THEN {split_sql(f"{text}[2:-2]", None)}
        WHEN NOT regexp_matches({text}, '[''"\]],') THEN try_cast({with_commas} AS VARCHAR[])
        ELSE try_cast({text} AS VARCHAR[]) END"""


def split_sql(text: str, separator: str | None) -> str:
    """The filled pieces of a text. `separator` is SQL; without it, white space separates."""
    pieces = rf"string_split_regex({text}, '\s+')" if separator is None else f"string_split({text}, {separator})"
    return f"list_filter({pieces}, lambda piece: trim(piece) <> '')"
