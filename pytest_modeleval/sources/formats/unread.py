"""Formats that are not read, each with the way to convert it."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from pytest_modeleval.core.errors import InputError

_TO_PARQUET = "Convert it with `{}.to_parquet(...)`"
_PICKLE = ("a pickle, which could run code", "Load it yourself, and save it as Parquet, or with `numpy.save`")
_ARROW = ("an Arrow file", _TO_PARQUET.format("pandas.read_feather(path)") + ", or `datasets.Dataset.from_file(path)`")
_BY_EXTENSION = {
    (".arrow", ".arrows", ".feather", ".ipc"): _ARROW,
    (".safetensors",): (
        "a safetensors file",
        "Convert it with `numpy.savez(out, **safetensors.numpy.load_file(path))`",
    ),
    (".pkl", ".pickle", ".joblib", ".pt", ".pth"): _PICKLE,
    (".h5", ".hdf5"): ("an HDF5 file", "Save its arrays with `numpy.savez`, or its table as Parquet"),
    (".orc",): ("an ORC file", _TO_PARQUET.format("pandas.read_orc(path)")),
    (".avro",): ("an Avro file", "Convert it with `polars.read_avro(path).write_parquet(...)`"),
    (".tfrecord", ".tfrecords"): ("a TFRecord file", "Write its examples as Parquet or JSON Lines"),
    (".xls", ".ods"): ("a workbook in another format than xlsx", "Save it as xlsx or CSV"),
    (".rds", ".rdata", ".rda"): ("an R data file", "Write it with `arrow::write_parquet` or `readr::write_csv`"),
    (".mat",): ("a MATLAB file", "Save its arrays with `numpy.savez`, after `scipy.io.loadmat`"),
    (".db", ".sqlite", ".duckdb"): ("a database", "Export the table as Parquet or CSV"),
    (".eval",): ("an Inspect log in its zipped form", "Convert it with `inspect log convert --to json`"),
    (".zip", ".tar", ".tgz", ".7z"): ("an archive", "Unpack it"),
    (".zst", ".bz2", ".xz"): ("compressed in another way than with gzip", "Decompress it"),
}
_SAVED_DATASET = {"state.json", "dataset_info.json"}


def refuse_unread(source: str, files: Iterable[str]) -> None:
    """A folder is refused if all its files are of one such format."""
    paths = list(map(PurePosixPath, files))
    if {path.name for path in paths} >= _SAVED_DATASET:
        raise InputError(
            f"{source} is a folder of Arrow files from Hugging Face's `save_to_disk`, which is not read. "
            f"{_TO_PARQUET.format('datasets.load_from_disk(path)')}, a split at a time."
        )
    suffixes = {path.suffix.lower() for path in paths}
    for extensions, (kind, advice) in _BY_EXTENSION.items():
        if suffixes and suffixes <= set(extensions):
            raise InputError(f"{source} is not read, since it is {kind}. {advice}.")
