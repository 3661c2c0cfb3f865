"""Making a thing once for its owner, such as a table, and no longer than the owner lives."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

_ABSENT = object()
Found = TypeVar("Found")
Arguments = ParamSpec("Arguments")


class Remembering(Protocol):
    @property
    def memo(self) -> dict[object, Any]: ...


Owner = TypeVar("Owner", bound=Remembering)


def once(function: Callable[Concatenate[Owner, Arguments], Found]) -> Callable[Concatenate[Owner, Arguments], Found]:
    """Keep the result with the first argument, in its `memo`."""

    @wraps(function)
    def remembering(owner: Owner, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Found:
        key = (function, arguments, *keywords.items())
        found = owner.memo.get(key, _ABSENT)
        if found is _ABSENT:
            found = owner.memo[key] = function(owner, *arguments, **keywords)
        return found

    return remembering
