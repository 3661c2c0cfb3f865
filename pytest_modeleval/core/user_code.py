"""Running the user's own code: a model or a metric."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

from pytest_modeleval.core.errors import InputError

_OUR_FRAMES = ("pytest_modeleval", "importlib", "_frozen_importlib", "_frozen_importlib_external", "contextlib")


@contextmanager
def blaming(subject: str, circumstance: str) -> Iterator[None]:
    """Turn whatever it raises, `sys.exit` and `pytest.skip` too, into an error that carries its traceback.

    The exception's own text stays out of the message, since it may quote data and messages reach public pull requests.
    """
    try:
        yield
    except (KeyboardInterrupt, MemoryError, GeneratorExit):
        raise
    except BaseException as error:
        message = f"{subject} raised {type(error).__name__} {circumstance}. Its traceback is in the terminal."
        raise InputError(message) from error.with_traceback(_users_part(error.__traceback__))


def _users_part(trace: TracebackType | None) -> TracebackType | None:
    while trace and trace.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _OUR_FRAMES:
        trace = trace.tb_next
    return trace
