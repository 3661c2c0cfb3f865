"""npy files, which hold one array, and npz files, whose arrays are columns. Nothing is ever unpickled."""

import zlib
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

import numpy as np

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.building import table_of
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.limits import FREE_ARRAY_BYTES, refuse_bomb
from pytest_modeleval.sources.table import Table

# What numpy's header parser and the zip module raise on damaged bytes.
_DAMAGE = (
    ValueError,
    TypeError,
    OverflowError,
    SyntaxError,
    RuntimeError,
    EOFError,
    BadZipFile,
    zlib.error,
    TokenError,
)


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    name = reading.name_of(file)
    try:
        with file.open("rb") as stream:
            loaded = np.load(stream, allow_pickle=False)
            if not isinstance(loaded, np.ndarray):
                unpacked = sum(member.file_size for member in loaded.zip.infolist())
                refuse_bomb(name, file.stat().st_size, unpacked, FREE_ARRAY_BYTES)
            data = loaded if isinstance(loaded, np.ndarray) else {key: loaded[key] for key in loaded}
    except MemoryError:
        raise InputError(
            f"{name} declares an array that is larger than memory. If the file is whole, split it into shards or "
            "save it as Parquet."
        ) from None
    except _DAMAGE as error:
        if "pickle" in str(error).lower():
            raise InputError(
                f"{name} holds pickled Python objects, or is not a numpy file; pickles are never loaded, since they "
                "can run code. Save numbers, or text with `array.astype(str)`."
            ) from None
        raise InputError(f"{name} is not a whole numpy file ({str(error)[:120]}). Save it again.") from None
    for array in data.values() if isinstance(data, dict) else [data]:
        if not isinstance(array, np.ndarray):
            raise InputError(f"{name} is a zip file that holds other things than arrays. Save it with `numpy.savez`.")
        # Rows without content take no room in the file, so there could be any number of them.
        if array.dtype.kind == "c" or (array.ndim and len(array) and not array.nbytes):
            raise InputError(
                f"{name} holds an array of {array.dtype} with shape {array.shape}. Save real numbers or text."
            )
    unnamed = isinstance(data, dict) and list(data) == ["arr_0"]
    return table_of(data["arr_0"] if unnamed else data, name, reading.workspace)
