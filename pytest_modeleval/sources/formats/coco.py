"""COCO JSON: an instances file for the truth, and a list of results for detections."""

import glob
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.array_column import as_array
from pytest_modeleval.sources.building import from_arrays, table_of
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.formats.coco_outlines import Records, outlines_in, parsed_once, with_outlines
from pytest_modeleval.sources.images import (
    CATEGORY,
    CORNER_AND_SIZE,
    FILE_NAMES,
    IMAGE,
    SCORE,
    Annotations,
    images_of,
    rows_named,
)
from pytest_modeleval.sources.matching import check_ids
from pytest_modeleval.sources.table import Position, Table
from pytest_modeleval.sources.text import read_text, text_chunks
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.sources.workspace import blaming_file

_TRUTH_NUMBERS = ("area", "iscrowd")
_FILE_NAME = FILE_NAMES[0]
_LARGE = 4_000_000
_RECORD_BYTES = 100
_PIECE = 1 << 20
_ANNOTATIONS = re.compile(r'"annotations"\s*:\s*(?=\[\s*\{)')
_END_OF_RECORDS = re.compile(r"\}\s*\]")
_BETWEEN_RECORDS = re.compile(r"\}\s*(,)\s*\{")
_CHUNKS_PER_PIECE = 4


def read(reading: Reading) -> Table:
    if reading.is_predictions:
        shards: list[Records] = []
        return _finished(reading.as_shards(partial(_read_results, shards)), shards)
    if len(reading.files) != 1:
        raise InputError(f"{reading.name} holds {len(reading.files)} files, but COCO truth is one. Name that file.")
    return _read_instances(reading, reading.files[0])


def _finished(boxes: Table, shards: Sequence[Records]) -> Table:
    """With any masks and keypoints, and without the columns of boxes if no record has one."""
    if len(boxes) and any(records.outlines for records in shards) and np.isnan(boxes.stored(CORNER_AND_SIZE[0])).all():
        cells = {name: column for name, column in boxes.cells.items() if name not in CORNER_AND_SIZE}
        boxes = boxes.changed(cells=cells, columns=list(cells))
    return with_outlines(boxes, shards)


def _read_results(shards: list[Records], reading: Reading, file: Path) -> Table:
    """The file's records are added to `shards`."""
    name = reading.name_of(file)
    chunks = text_chunks(file, name, reading.source.encoding)
    first = next((chunk.lstrip() for chunk in chunks if chunk.strip()), "")
    if first.startswith("{"):
        shards.append(_parts(reading, file, (SCORE,))[0])
        return _boxes(reading, file, shards[-1], (SCORE,), "annotation")
    extras = (SCORE, _FILE_NAME) if f'"{_FILE_NAME}"' in first else (SCORE,)
    if not first.startswith("["):
        raise _fault(reading, file, extras)

    # A cut that fell inside a record leaves a piece that is not JSON, and then the file is read in one piece.
    try:
        records = _listed_in(reading, _in_pieces(reading, chain([first], chunks), name, _CHUNKS_PER_PIECE), first)
        records = parsed_once(records, _types(extras), name, reading.workspace)
        boxes = _boxes(reading, None, records, extras, "record", name)
    except InputError:
        try:
            pieces = _in_pieces(reading, text_chunks(file, name, reading.source.encoding), name, None)
        except InputError:
            raise _fault(reading, file, extras) from None
        records = _listed_in(reading, pieces, first)
        boxes = _boxes(reading, file, records, extras, "record")
    shards.append(records)
    return boxes


def _in_pieces(reading: Reading, chunks: Iterator[str], name: str, chunks_each: int | None) -> list[Path]:
    """The list as several lists in files, since DuckDB gives each file one thread."""
    pieces = [reading.workspace.scratch_file()]
    ending = ""
    stream = pieces[0].open("w", encoding="utf-8", newline="")
    try:
        for number, chunk in enumerate(chunks, 1):
            ending = chunk.rstrip()[-1:] or ending
            if chunks_each and number % chunks_each == 0 and (gap := _BETWEEN_RECORDS.search(chunk)):
                stream.write(chunk[: gap.start(1)] + "]")
                stream.close()
                pieces.append(reading.workspace.scratch_file())
                stream = pieces[-1].open("w", encoding="utf-8", newline="")
                chunk = "[" + chunk[gap.end(1) :]
            stream.write(chunk)
    finally:
        stream.close()
    # DuckDB accepts a list that stops after a comma.
    if ending != "]":
        raise InputError(f"{name} is cut short.")
    return pieces


def _types(extras: Sequence[str]) -> dict[str, str]:
    return {IMAGE: "VARCHAR", CATEGORY: "VARCHAR", "bbox": "DOUBLE[]"} | {
        key: "VARCHAR" if key == _FILE_NAME else "DOUBLE" for key in extras
    }


def _listed_in(reading: Reading, files: Sequence[Path], sample: str) -> Records:
    paths = reading.workspace.bind([glob.escape(str(file)) for file in files])

    def relation(types: Mapping[str, str]) -> str:
        columns = ", ".join(f"{key}: '{kind}'" for key, kind in types.items())
        # Unless told that these are records, DuckDB samples the files to find out.
        return f"read_json({paths}, format = 'array', records = true, columns = {{{columns}}})"

    return Records(relation, outlines_in(sample))


def _parts(reading: Reading, file: Path, extras: Sequence[str]) -> tuple[Records, Any, Any]:
    """An instances file's annotations, its images and its categories."""
    name = reading.name_of(file)
    workspace = reading.workspace
    text = read_text(file, name, reading.source.encoding)
    copy = workspace.scratch_file()
    if not re.match(r"\s*\{", text):
        raise _fault(reading, file, extras)
    if len(text) > _LARGE and (rest := _without_annotations(text, copy)):
        with copy.open(encoding="utf-8") as annotations:
            return _listed_in(reading, [copy], annotations.read(_PIECE)), rest.get("images"), rest.get("categories")
    copy.write_text(text, "utf-8", newline="")
    outlines = outlines_in(text)
    del text

    def relation(types: Mapping[str, str]) -> str:
        record = ", ".join(f"{key} {kind}" for key, kind in types.items())
        columns = f"{{images: 'JSON', categories: 'JSON', annotations: 'STRUCT({record})[]'}}"
        return (
            f"read_json({workspace.bind(glob.escape(str(copy)))}, format = 'unstructured', records = true, "
            f"columns = {columns}, maximum_object_size = {copy.stat().st_size + 1024})"
        )

    def annotations_of(types: Mapping[str, str]) -> str:
        source = whole if types == _types(extras) else relation(types)
        return f"(SELECT entry.* FROM (SELECT unnest(annotations) AS entry FROM {source}))"

    try:
        with blaming_file(name):
            whole = workspace.store(f"FROM {relation(_types(extras))}")
    except InputError as unreadable:
        raise _fault(reading, file, extras, unreadable) from None
    found = workspace.rows(f"SELECT images, categories, annotations IS NULL FROM {whole}")
    if len(found) != 1 or found[0][2]:
        raise _fault(reading, file, extras)
    images, categories = (json.loads(part or "null") for part in found[0][:2])
    return Records(annotations_of, outlines), images, categories


def _without_annotations(text: str, copy: Path) -> dict[str, Any] | None:
    """The rest of a large file, whose annotations go to `copy`: DuckDB streams a list, but holds an object whole.

    None if the cut does not leave JSON with its gap at the top level, as when annotations hold lists of objects.
    """
    if not (start := _ANNOTATIONS.search(text)) or not (end := _END_OF_RECORDS.search(text, start.end())):
        return None
    try:
        rest = json.loads(f"{text[: start.end()]}true{text[end.end() :]}")
    except (ValueError, RecursionError):
        return None
    if rest.get("annotations") is not True:
        return None
    with copy.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(text[at : min(at + _PIECE, end.end())] for at in range(start.end(), end.end(), _PIECE))
    return rest


def _boxes(
    reading: Reading, file: Path | None, records: Records, extras: Sequence[str], noun: str, name: str = ""
) -> Table:
    """Given the `file`, a failure is traced to its record."""
    name = reading.name_of(file) if file else name
    ids = (IMAGE, CATEGORY)
    whole = [f"CASE WHEN try_cast({key} AS BIGINT)::VARCHAR = {key} THEN try_cast({key} AS BIGINT) END" for key in ids]
    relation = records.relation(_types(extras))
    named = f"{IMAGE} IS NOT NULL AND {CATEGORY} IS NOT NULL"
    cells = [named, "coalesce(len(bbox), 0)", *whole, *(f"bbox[{index}]" for index in range(1, 5)), *extras]
    size = sum(shard.stat().st_size for shard in reading.files)
    try:
        with blaming_file(name):
            query = f"SELECT {', '.join(cells)} FROM {relation}"
            is_complete, lengths, *fetched = reading.workspace.arrays(query, size // _RECORD_BYTES)
        # Masks and keypoints need no boxes.
        if lengths.any() or not records.outlines:
            is_complete = is_complete & (lengths == 4)
        if not is_complete.all():
            raise InputError(f"{name}, {noun} {is_complete.argmin() + 1}: it is incomplete. Export the file again.")
    except InputError as error:
        raise (_fault(reading, file, extras, error) if file else error) from None
    arrays: dict[str, Array] = {}
    for key, values in zip((*ids, *CORNER_AND_SIZE, *extras), fetched, strict=True):
        if hasattr(values, "mask"):
            as_text = f"SELECT {key} FROM {relation}"
            values = (
                reading.workspace.arrays(as_text)[0]
                if key in ids
                else np.ma.filled(values, "" if key == _FILE_NAME else np.nan)
            )
        arrays[key] = values
    return from_arrays(name, reading.workspace, arrays, position=_counting(name, noun))


def _counting(name: str, noun: str, order: Ints | None = None) -> Position:
    return lambda row: Place(name, f"{noun} {(row if order is None else order[row]) + 1}")


def _read_instances(reading: Reading, file: Path) -> Table:
    name = reading.name_of(file)
    workspace = reading.workspace
    records, images, categories = _parts(reading, file, _TRUTH_NUMBERS)
    boxes = _finished(_boxes(reading, file, records, _TRUTH_NUMBERS, "annotation"), [records])
    images = _records(images, name, "images")
    categories = _records(categories, name, "categories")
    ids = as_array([image["id"] for image in images])
    # pycocotools breaks ties between scores by this order.
    order = np.argsort(ids if ids.dtype.kind in "iuf" else ids.astype(str), kind="stable")
    keys = dict.fromkeys(chain.from_iterable(images))
    fields = {key.strip(): as_array([image.get(key) for image in images])[order] for key in keys}
    position = _counting(name, "image", order)
    listed = from_arrays(name, workspace, {"id": fields["id"]}, position).with_id("id")
    check_ids(listed)
    owner = rows_named(listed, "id", boxes, IMAGE)
    if len(unknown := np.flatnonzero(owner < 0)):
        raise boxes.error(unknown, IMAGE, "which is not among the file's `images`. Add the image, or remove the box.")
    split = file.name.partition(".")[0].rpartition("_")[2]
    near = file.parent
    places = [near / split, near / "images" / split, near.parent / split, near.parent / "images" / split]
    places += [near, near / "images", near / "data", near.parent / "images"]
    annotations = Annotations(
        boxes,
        owner,
        boxes.named(CORNER_AND_SIZE),
        categories=_category_names(reading, categories, name),
        folders=places,
    )
    return images_of(name, workspace, fields, position, annotations)


def _records(records: Any, name: str, key: str) -> list[dict[str, Any]]:
    if not isinstance(records, list) or not records:
        raise InputError(f"{name} has no list of `{key}`, which COCO truth needs. Export the whole instances file.")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict) or not isinstance(record.get("id"), int | float | str):
            raise InputError(f"{name}: entry {number} of `{key}` has no `id`. Give it one.")
    return records


def _category_names(reading: Reading, categories: list[dict[str, Any]], name: str) -> dict[str, str]:
    """Categories that share a name are still different classes, so their ids are added."""
    table = table_of(
        [{"id": c["id"], "name": c.get("name")} for c in categories], f"{name}, categories", reading.workspace
    )
    ids = [canonical(text) for text in table.texts("id")]
    if len(set(ids)) < len(ids):
        check_ids(table.with_id("id"))
    names = [canonical(text) or key for key, text in zip(ids, table.texts("name"), strict=True)]
    distinct, counts = np.unique(names, return_counts=True)
    shared = set(distinct[counts > 1].tolist())
    return {key: f"{text} ({key})" if text in shared else text for key, text in zip(ids, names, strict=True)}


def _fault(reading: Reading, file: Path, extras: Sequence[str], otherwise: InputError | None = None) -> InputError:
    """What is wrong with a file that the quick reader refused."""
    name = reading.name_of(file)
    if not (text := read_text(file, name, reading.source.encoding)).strip():
        return InputError(f"{name} is empty. Check that the step that writes it has finished.")
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{name}, line {error.lineno}, column {error.colno}"
        return InputError(f"{place}: this is not valid JSON ({error.msg}). If the file is cut short, export it again.")
    except (RecursionError, ValueError):
        content = None
    is_results = isinstance(content, list) and reading.is_predictions
    records = content if is_results else content.get("annotations") if isinstance(content, dict) else None
    if not isinstance(records, list):
        wanted = "a list of detections" if reading.is_predictions else "an object with images, annotations, categories"
        return InputError(f"{name} is not what COCO has here, which is {wanted}. Check that it is the right file.")
    needs_box = not outlines_in(text) or any(isinstance(record, dict) and record.get("bbox") for record in records)
    for number, record in enumerate(records, 1):
        if problem := _problem(record, extras, needs_box):
            return InputError(f"{name}, {'record' if is_results else 'annotation'} {number}: {problem} Correct it.")
    return otherwise or InputError(f"{name} cannot be read as COCO. Export it again.")


def _problem(record: Any, extras: Sequence[str], needs_box: bool) -> str | None:
    if not isinstance(record, dict):
        return f"{shown(record)} is not an object."
    if lacking := [key for key in (IMAGE, CATEGORY, *["bbox"] * needs_box) if record.get(key) is None]:
        return f"it has no `{lacking[0]}`."
    box = record.get("bbox")
    if needs_box and not (isinstance(box, list) and len(box) == 4 and all(map(_is_number, box))):
        return f"`bbox` is {shown(box)}, not the four numbers x, y, width and height."
    odd = [key for key in extras if key != _FILE_NAME and record.get(key) is not None and not _is_number(record[key])]
    return f"`{odd[0]}` is {shown(record[odd[0]])}, not a number." if odd else None


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True
