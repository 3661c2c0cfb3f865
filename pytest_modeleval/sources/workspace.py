"""The DuckDB connection and scratch folder of one evaluation. Both start when first needed."""

import atexit
import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.resources import usable_cores, usable_memory

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Read = TypeVar("Read")

# A join or a grouping fails below about 125 MB a thread, however much it may spill.
_BYTES_PER_THREAD = 250_000_000
_LEAST_BYTES = 1_000_000_000
_MANY_ROWS = 100_000
_NO_ROOM = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "max_temp_directory_size")
# In the words of Windows.
_NO_ROOM += ("not enough space on the disk",)


@contextmanager
def blaming_machine() -> Iterator[None]:
    """A full temporary folder and an interrupt are no faults of the data."""
    import duckdb

    try:
        yield
    except (OSError, duckdb.IOException, duckdb.OutOfMemoryException, duckdb.TransactionException) as error:
        refuse_full_folder(error)
        raise
    except duckdb.InvalidInputException as error:
        # Ctrl-C arrives in this form while DuckDB runs a Python function.
        if "UDF: KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt from None
        raise


def refuse_full_folder(error: Exception) -> None:
    """The temporary folder is the only one that reading writes to."""
    if any(sign in str(error) for sign in _NO_ROOM):
        raise InputError(
            f"The temporary folder {tempfile.gettempdir()} is full. Free some space there, or set TMPDIR to a folder "
            "with room for a few times the size of the data."
        ) from None


@contextmanager
def blaming_file(name: str) -> Iterator[None]:
    """Blame the file for what DuckDB cannot read in it."""
    import duckdb

    try:
        with blaming_machine():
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


def database_size(cores: int, memory: float) -> tuple[int, int]:
    """DuckDB's threads and its bytes, beyond which it spills. Half of the memory is left for numpy."""
    limit = int(min(max(_LEAST_BYTES, cores * _BYTES_PER_THREAD), memory / 2))
    return max(1, min(cores, limit // _BYTES_PER_THREAD)), limit


class _Database:
    """Its spill folder holds users' rows, so it is private. Unless it was used, it goes with the last workspace."""

    def __init__(self) -> None:
        import duckdb

        self._spill = Path(tempfile.gettempdir()) / f"modeleval-spill-{os.urandom(8).hex()}"
        self._users = 0
        self._lock = threading.Lock()
        threads, memory = database_size(usable_cores(), usable_memory())
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                # The operating system caches files already.
                "enable_external_file_cache": False,
                # What a scan has freed would otherwise stay with DuckDB while numpy needs it.
                "allocator_flush_threshold": "4MB",
                "allocator_bulk_deallocation_flush_threshold": "4MB",
                "threads": threads,
                "memory_limit": f"{memory}B",
                "temp_directory": str(self._spill),
            }
        )
        self.connection.execute("SET GLOBAL TimeZone = 'UTC'")

    @contextmanager
    def cursor(self) -> Iterator["DuckDBPyConnection"]:
        with self._lock:
            self._spill.mkdir(0o700, parents=True, exist_ok=True)
            # This fails on a folder that another user has put there.
            self._spill.chmod(0o700)
            self._users += 1
        try:
            with self.connection.cursor() as cursor:
                yield cursor
        finally:
            with self._lock, suppress(OSError):
                self._users -= 1
                if not self._users:
                    self._spill.rmdir()

    def close(self) -> None:
        self.connection.close()
        shutil.rmtree(self._spill, ignore_errors=True)


@cache
def _database(process: int) -> _Database:
    """One per process, since opening it takes longer than evaluating a small spec."""
    database = _Database()
    atexit.register(lambda: database.close() if os.getpid() == process else None)
    return database


class Workspace:
    """Everything made through it is temporary, and goes when it closes."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._names = count()
        self.is_in_local_time = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def connection(self) -> "DuckDBPyConnection":
        with blaming_machine():
            connection = self._cleanup.enter_context(_database(os.getpid()).cursor())
        connection.execute("SET enable_progress_bar = false")
        return connection

    @cached_property
    def _folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="modeleval-"))
        self._cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def interrupt(self) -> None:
        """End the query that is under way, if any."""
        if "connection" in vars(self):
            import duckdb

            with suppress(duckdb.ConnectionException):
                self.connection.interrupt()

    def on_close(self, release: Callable[[], object]) -> None:
        self._cleanup.callback(release)

    def read_once(self, path: str, key: object, read: Callable[[], Read]) -> Read:
        """A workspace that serves several specs may have read that path in the same way."""
        return read()

    def deferred(self, make: Callable[[], Read]) -> Callable[[], Read]:
        """For calling later. What it makes then lasts as long as if it were made now."""
        return make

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
        self.is_in_local_time = True
        try:
            yield
        finally:
            self.is_in_local_time = False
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
        with blaming_machine():
            return self.connection.execute(query).fetchall()

    def arrays(self, query: str, rows: int = 0) -> list[Array]:
        """The query's columns. One with NULLs comes as a masked array. `rows` is about how many there will be."""
        with blaming_machine():
            # `sql` plans a query twice, but fetches its rows several times as quickly.
            run = self.connection.sql if rows > _MANY_ROWS else self.connection.execute
            return list(run(query).fetchnumpy().values())
