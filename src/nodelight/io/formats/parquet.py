"""Parquet tables, whose size once decoded is checked before it is spent."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nodelight.io import limits
from nodelight.io.formats.registry import TableRequest
from nodelight.io.tables.table import Table, from_frame


def read_parquet(path: Path, request: TableRequest) -> Table:
    """Return the table in a Parquet file, unless it is past a limit."""
    file = pq.ParquetFile(path)
    metadata, schema = file.metadata, file.schema_arrow
    limits.check_table(path.name, metadata.num_rows, len(schema))
    groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    limits.check_table(path.name, sum(chunk.num_values for chunk in chunks), 1)  # A list holds many values a row.
    limits.check_bytes(path.name, sum(chunk.total_uncompressed_size for chunk in chunks), limits.MAX_BYTES)
    # One long text that repeats is stored once, so texts are read as dictionaries and measured in that form.
    texts = sorted({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"})
    table = pq.ParquetFile(path, read_dictionary=texts).read(use_threads=False)
    decoded = sum(_decoded_bytes(chunk) for column in table.columns for chunk in column.chunks)
    limits.check_bytes(path.name, decoded, limits.MAX_BYTES)
    return from_frame(table.cast(schema).to_pandas(use_threads=False), path.name, request.rules)


def _decoded_bytes(array: pa.Array) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_decoded_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _decoded_bytes(array.values)
    if not pa.types.is_dictionary(array.type):
        return array.nbytes
    return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
