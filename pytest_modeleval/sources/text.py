"""Bytes to text: UTF-8, unless a BOM or the spec's `encoding` says otherwise."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

import webencodings

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.limits import refuse_bomb

_CHUNK_BYTES = 1 << 20
_SIGNATURES = {
    b"PAR1": "a Parquet file. Add `format: parquet`, or name it *.parquet",
    b"PK\x03\x04": "a workbook or another zip file. Name it *.xlsx or *.npz if it is one, or else unpack it",
    b"\x93NUMPY": "a numpy file. Add `format: npy`, or name it *.npy",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV",
    b"ARROW1": "an Arrow file. Convert it with `pandas.read_feather(path).to_parquet(...)`",
    b"\x1f\x8b": "compressed with gzip. Add .gz to its name",
}


def text_chunks(file: Path, name: str, encoding: str | None) -> Iterator[str]:
    """The file's text in pieces, with every line end as a line feed."""
    if webencodings.lookup(encoding or "utf-8") is None:
        raise InputError(f"{name}: unknown encoding {shown(encoding)}. Use a name such as utf-8 or windows-1252.")
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            chunks = iter(lambda: stream.read(_CHUNK_BYTES), b"")
            for text in webencodings.iter_decode(chunks, encoding or "utf-8", errors="strict")[0]:
                if isinstance(stream, gzip.GzipFile):
                    refuse_bomb(name, file.stat().st_size, stream.tell())
                if "\0" in text:
                    _refuse_binary(file, name)
                    raise InputError(
                        f"{name} holds NUL bytes, so it is damaged, or is UTF-16 without a BOM. Export it again, or "
                        f"name its encoding, as in {{path: {name}, encoding: utf-16le}}."
                    )
                yield line_ends.decode(text)
    except UnicodeDecodeError as error:
        _refuse_binary(file, name)
        raise InputError(
            f"{name}{_line_of(error, file)} holds the byte 0x{error.object[error.start]:02X}, which is not "
            f"{error.encoding} text. Save it as UTF-8, or name its encoding, as in "
            f"{{path: {name}, encoding: windows-1252}}."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{name} is not a whole gzip file ({error}). Copy or export it again.") from None
    yield line_ends.decode("", final=True)


def read_text(file: Path, name: str, encoding: str | None = None) -> str:
    return "".join(text_chunks(file, name, encoding))


def decoded_copy(file: Path, name: str, encoding: str | None, copy: Path) -> Path:
    """The text as plain UTF-8 in `copy`, for DuckDB to read."""
    with copy.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(text_chunks(file, name, encoding))
    return copy


def _refuse_binary(file: Path, name: str) -> None:
    with file.open("rb") as stream:
        start = b"" if file.suffix.lower() == ".gz" else stream.read(8)
    for signature, advice in _SIGNATURES.items():
        if start.startswith(signature):
            raise InputError(f"{name} is not text: it is {advice}.") from None


def _line_of(error: UnicodeDecodeError, file: Path) -> str:
    if file.suffix.lower() == ".gz":
        return ""
    with file.open("rb") as stream:
        wanted = error.object[max(error.object.rfind(b"\n", 0, error.start) + 1, error.start - 40) : error.start + 1]
        return next((f", line {number}," for number, line in enumerate(stream, 1) if wanted in line), "")
