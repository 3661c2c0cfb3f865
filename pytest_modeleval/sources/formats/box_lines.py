"""Folders with a text file per image and a box per line, as VOC and YOLO have them."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.places import Place
from pytest_modeleval.core.progress import progress
from pytest_modeleval.sources.building import Field, from_sql
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.images import IMAGE, LABEL
from pytest_modeleval.sources.paths import resolved
from pytest_modeleval.sources.sql_column import Relation
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.sources.values.numbers import plain_number_sql

# Labelling tools leave the class names beside the labels.
CLASS_LIST = "classes.txt"


def with_extension(reading: Reading, extension: str) -> list[Path]:
    named = [(file, file.name.lower().removesuffix(".gz")) for file in reading.files]
    return [file for file, name in named if name.endswith(extension) and name != CLASS_LIST]


def no_files(reading: Reading, kinds: str) -> InputError:
    return InputError(
        f"{reading.name} has no {kinds} files, which the {reading.format} format needs, one per image. Check the path, "
        "and that the step that writes them has run."
    )


def root_of(reading: Reading) -> Path:
    """The folder that the source names, or that its pattern starts from."""
    target = resolved(str(reading.source.path), reading.folder)
    return next(folder for folder in (target, *target.parents) if folder.is_dir())


def image_ids(files: Sequence[Path], root: Path) -> list[str]:
    """Each file's path from the root, without the extension and without folders named for the kind of file."""
    depth = len(root.parts)
    ids = []
    for file in files:
        *folders, name = file.parts[depth:]
        folders = [folder for folder in folders if folder.lower() not in ("labels", "images", "annotations")]
        ids.append(unicodedata.normalize("NFC", "/".join([*folders, name.removesuffix(".gz").rpartition(".")[0]])))
    return ids


def texts_of(reading: Reading, files: Sequence[Path]) -> list[str]:
    texts = []
    with progress(f"Reading {reading.name}", len(files), "file") as advance:
        for file in files:
            texts.append(read_text(file, reading.name_of(file), reading.source.encoding))
            advance(1)
    return texts


def read_lines(
    reading: Reading, files: Sequence[Path], ids: Sequence[str], columns: Sequence[str], optional: str | None = None
) -> tuple[Table, Ints]:
    """A table of lines that hold a class and then `columns`, and the file of each. A class name may have spaces."""
    workspace = reading.workspace
    texts = np.array(["", *texts_of(reading, files)], object)
    source = workspace.register(
        {"file": np.arange(len(texts)) - 1, "image": np.array(["", *ids], object), "text": texts}
    )
    names = [*columns, *([optional] if optional else [])]
    cells = ", ".join(f"words[named + {index + 1}] AS c{index}" for index in range(len(names)))
    number = plain_number_sql("replace({0}, ',', '.')") + " IS NOT NULL"
    spaced = "replace(replace(text::VARCHAR, chr(9), ' '), chr(160), ' ')"
    lines = workspace.store(f"""
        SELECT file, image, line, len(words) - named AS count, {cells},
            CASE WHEN named = 1 THEN words[1] ELSE array_to_string(words[:named], ' ') END AS label
        FROM (
            SELECT *, CASE WHEN {number.format("words[1]")} OR {number.format("words[2]")} THEN 1 ELSE
                coalesce(list_position(list_transform(words, lambda w: {number.format("w")}), true) - 1, 1) END AS named
            FROM (
                SELECT file, image, line, CASE WHEN contains(' ' || text || ' ', '  ')
                    THEN list_filter(string_split(text, ' '), lambda w: w <> '')
                    ELSE string_split(text, ' ') END AS words
                FROM (
                    SELECT file, image, unnest(lines) AS text, generate_subscripts(lines, 1) AS line
                    FROM (SELECT *, string_split({spaced}, chr(10)) AS lines FROM {source})
                )
            ) WHERE len(words) > 0
        )""")
    owner, line, count = workspace.arrays(f"SELECT file, line, count FROM {lines}")

    def position(row: int) -> Place:
        return Place(reading.name_of(files[owner[row]]), f"line {line[row]}")

    if len(odd := np.flatnonzero((count < len(columns)) | (count > len(names)))):
        text = texts[owner[odd[0]] + 1].split("\n")[line[odd[0]] - 1]
        form = " ".join(["class", *columns]) + (f" [{optional}]" if optional else "")
        raise InputError(f"{position(int(odd[0]))}: {shown(text)} is not `{form}`. Write each box in that form.")
    fields = {IMAGE: Field("image"), LABEL: Field("label")} | {name: Field(f"c{i}") for i, name in enumerate(names)}
    return from_sql(Relation(reading.name, workspace, lines, length=len(owner)), fields, position), owner


def refuse_namesakes(reading: Reading, files: Sequence[Path], ids: Sequence[str]) -> None:
    seen: dict[str, Path] = {}
    for file, image in zip(files, ids, strict=True):
        if seen.setdefault(image, file) is not file:
            both = f"{reading.name_of(seen[image])} and {reading.name_of(file)}"
            raise InputError(f"{both} are both about the image {shown(image)}. Keep one of them.")
