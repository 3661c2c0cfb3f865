"""The DuckDB connection and scratch folder of one evaluation. Both start when first needed."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextmanager
def blaming_file(name: str) -> Iterator[None]:
    """Blame the file for what DuckDB cannot read in it."""
    import duckdb

    try:
        yield
    except (duckdb.BinderException, duckdb.ParserException, duckdb.CatalogException, duckdb.InterruptException):
        raise
    except duckdb.OutOfMemoryException:
        raise InputError(f"{name} needs too much memory to read. Cut it into shards, or use fewer columns.") from None
    except duckdb.Error as error:
        cause = str(error).splitlines()[0].partition("Error: ")[2][:200].rstrip(". ")
        raise InputError(f"{name} cannot be read: {cause}. Check that the file is whole, or export it again.") from None


def literal(text: str) -> str:
    """Text as SQL. Unlike a bound value, it can be sent to another machine."""
    quoted = "'" + text.replace("'", "''") + "'"
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted


@cache
def _database(process: int) -> "DuckDBPyConnection":
    """One per process, since opening it takes longer than evaluating a small spec."""
    import duckdb

    spill = Path(tempfile.gettempdir()) / f"modeleval-spill-{os.urandom(8).hex()}"
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            # The operating system caches files already.
            "enable_external_file_cache": False,
            # What a scan has freed would otherwise stay with DuckDB while numpy needs it.
            "allocator_flush_threshold": "4MB",
            "allocator_bulk_deallocation_flush_threshold": "4MB",
            "memory_limit": "1GB",
            "temp_directory": str(spill),
        }
    )
    database.execute("SET GLOBAL TimeZone = 'UTC'")
    atexit.register(lambda: database.close() if os.getpid() == process else None)
    return database


class Workspace:
    """Everything made through it is temporary, and goes when it closes."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._names = count()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @cached_property
    def connection(self) -> "DuckDBPyConnection":
        connection = self._cleanup.enter_context(_database(os.getpid()).cursor())
        connection.execute("SET enable_progress_bar = false")
        return connection

    @cached_property
    def _folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="modeleval-"))
        self._cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def on_close(self, release: Callable[[], object]) -> None:
        self._cleanup.callback(release)

    def new_name(self) -> str:
        return f"t{next(self._names)}"

    def scratch_file(self) -> Path:
        return self._folder / self.new_name()

    @contextmanager
    def in_local_time(self) -> Iterator[None]:
        import duckdb

        with duckdb.connect() as untouched:
            ((zone,),) = untouched.execute("SELECT current_setting('TimeZone')").fetchall()
        self.rows(f"SET SESSION TimeZone = {literal(zone)}")
        try:
            yield
        finally:
            self.rows("SET SESSION TimeZone = 'UTC'")

    def holds(self, file: Path) -> bool:
        return "_folder" in vars(self) and file.is_relative_to(self._folder)

    def bind(self, value: Any) -> str:
        """An SQL expression for a user's value. Unlike `?`, it can stand in a relation that is reused."""
        name = self.new_name()
        self.connection.execute(f"SET VARIABLE {name} = ?", [value])
        return f"getvariable('{name}')"

    def register(self, columns: Mapping[str, Array]) -> str:
        """The name of a relation over one-dimensional arrays."""
        name = self.new_name()
        self.connection.register(name, dict(columns))
        return name

    def store(self, query: str) -> str:
        """The name of a table that holds the query's rows, in order."""
        return self.store_counted(query)[0]

    def store_counted(self, query: str) -> tuple[str, int]:
        name = self.new_name()
        return name, self.rows(f"CREATE TEMP TABLE {name} AS {query}")[0][0]

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def arrays(self, query: str) -> list[Array]:
        """The query's columns. One with NULLs comes as a masked array."""
        return list(self.connection.execute(query).fetchnumpy().values())
