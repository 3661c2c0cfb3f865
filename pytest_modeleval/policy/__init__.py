"""What a change did to its own bar: a spec and its baseline, held against those of a git ref."""


def item_name(kind: str, name: str) -> str:
    """As pytest shows it."""
    return f"leakage[{name}]" if kind == "leakage" else name
