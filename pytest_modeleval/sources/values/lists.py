"""Lists that are written out, as JSON, Python and numpy print them."""

import re

_ENTRY = r"""-?\d+(\.0*)?(?![\d.])|"([^"\\]|\\.)*"|'([^'\\]|\\.)*'"""
_LIST_OF_TOKENS = re.compile(rf"\[\s*(({_ENTRY})[\s,]*)*\]")


def is_written_list(text: str) -> bool:
    return text.startswith("[") and text.endswith("]")


def is_list_of_tokens(text: str) -> bool:
    """Whether the entries are indexes or are quoted, as those of a text such as `[noise]` are not."""
    return bool(_LIST_OF_TOKENS.fullmatch(text))


def is_list_sql(text: str) -> str:
    """`is_written_list`."""
    return f"(starts_with({text}, '[') AND ends_with({text}, ']'))"


def entries_sql(text: str) -> str:
    """The entries of a written list as a list of text, or NULL if it is broken. Inner lists stay written."""
    # numpy prints arrays without commas, as [1 2] and ['a' 'b'].
    with_commas = rf"""regexp_replace({text}, '([''"\]])\s+([''"\[])', '\1, \2', 'g')"""
    return rf"""CASE
        WHEN json_valid({text}) THEN from_json({text}, '["VARCHAR"]')
        WHEN NOT regexp_matches({text}[2:], '[,''"\[]') THEN {split_sql(f"{text}[2:-2]", None)}
        WHEN NOT regexp_matches({text}, '[''"\]],') THEN try_cast({with_commas} AS VARCHAR[])
        ELSE try_cast({text} AS VARCHAR[]) END"""


def split_sql(text: str, separator: str | None) -> str:
    """The filled pieces of a text. `separator` is SQL; without it, white space separates."""
    pieces = rf"string_split_regex({text}, '\s+')" if separator is None else f"string_split({text}, {separator})"
    return f"list_filter({pieces}, lambda piece: trim(piece) <> '')"
