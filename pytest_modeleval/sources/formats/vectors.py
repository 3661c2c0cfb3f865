"""Spark's vectors, which it saves as records of a type, a size, indices and values."""

import re

from pytest_modeleval.sources.building import Field

is_vector_type = re.compile(r'STRUCT\("?type"? \w+, "?size"? \S+, "?indices"? \S+, "?values"? \w+\[\]\)').fullmatch
JSON_LAYOUT = '{"type": "INTEGER", "size": "INTEGER", "indices": ["INTEGER"], "values": ["DOUBLE"]}'
is_written_vector = re.compile(r'\{"type": ?[01], ?("size":.*)?"values": ?\[').match


def dense_vector(cell: str) -> Field:
    """Type 1 is dense. In a sparse vector, the entries that are left out are 0."""
    entry = "coalesce(vector['values'][list_position(vector['indices']::BIGINT[], place)], 0)"
    sparse = f"list_transform(range(vector['size']::BIGINT), lambda place: {entry})"
    dense = f"CASE WHEN vector['type'] = 1 THEN vector['values'] ELSE {sparse} END"
    return Field(f"(list_transform([{cell}], lambda vector: {dense})[1]::DOUBLE[])", "DOUBLE[]")
