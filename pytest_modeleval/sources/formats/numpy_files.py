"""npy files, which hold one array, and npz files, whose arrays are columns. Nothing is ever unpickled."""

import zlib
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

import numpy as np

from pytest_modeleval.errors import InputError
from pytest_modeleval.sources.array_table import table_of
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.table import Table


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    name = reading.name_of(file)
    try:
        with file.open("rb") as stream:
            loaded = np.load(stream, allow_pickle=False)
            data = loaded if isinstance(loaded, np.ndarray) else {key: np.asarray(loaded[key]) for key in loaded}
    except (ValueError, EOFError, BadZipFile, zlib.error, TokenError, MemoryError) as error:
        if "pickle" in str(error).lower():
            raise InputError(
                f"{name} holds pickled Python objects, or is not a numpy file; pickles are never loaded, since they "
                "can run code. Save numbers, or text with `array.astype(str)`."
            ) from None
        raise InputError(f"{name} is not a whole numpy file ({str(error)[:120]}). Save it again.") from None
    unnamed = isinstance(data, dict) and list(data) == ["arr_0"]
    return table_of(data["arr_0"] if unnamed else data, name, reading.workspace)
