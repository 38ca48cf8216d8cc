"""Arrow tables, polars frames and Parquet files."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from berm.errors import DataError
from berm.io.data.labels import collation_key
from berm.io.data.notes import note_ambiguity


def read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            return from_arrow(file.read())
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {path} as a Parquet file: {error}") from None


def from_arrow(data: Any) -> pd.DataFrame:
    """Any table with Arrow's stream interface. An index that pandas stored becomes columns."""
    try:
        table = pa.table(data)
        columns = [_series(field, values) for field, values in zip(table.schema, table.columns, strict=True)]
    except (pa.ArrowException, TypeError) as error:
        raise DataError(f"Cannot read this {type(data).__name__} as a table: {error}") from None
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(table.column_names, axis=1)
    for column in (table.schema.pandas_metadata or {}).get("columns", []):
        # Parquet keeps the categories only of text.
        if column["pandas_type"] == "categorical" and (name := column["field_name"]) in frame.select_dtypes("number"):
            call = "ordered" if column["metadata"]["ordered"] else "factor"
            message = (
                f"'{name}' was saved as categories, but Parquet does not keep the order of those that are numbers. "
                f"For their order by size, write {call}({name}); for another, make it a Categorical or use "
                f"{'--ordered' if call == 'ordered' else '--levels'}."
            )
            note_ambiguity(frame, name, "codes", message)
    return frame


def plain_column(values: Any) -> Any:
    """A column of polars, of Arrow, or of pandas on Arrow's or nullable types, on the types that berm computes with."""
    if not isinstance(values, pd.Series):
        if hasattr(values, "to_frame") and hasattr(type(values), "__arrow_c_stream__"):  # polars
            return from_arrow(values.to_frame()).iloc[:, 0].array
        is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
        return from_arrow(pa.table({"": values})).iloc[:, 0].array if is_arrow else values
    if isinstance(values.dtype, pd.ArrowDtype):
        return pd.Series(plain_column(pa.array(values)), values.index)
    if isinstance(values.dtype, pd.Float32Dtype | pd.Float64Dtype):  # in which NaN need not count as missing
        return pd.Series(values.to_numpy(float, na_value=float("nan")), values.index)
    return values


def _series(field: Any, values: Any) -> pd.Series:
    if pa.types.is_dictionary(field.type) and pa.types.is_string_view(field.type.value_type):
        chunks = [
            pa.DictionaryArray.from_arrays(
                chunk.indices.cast(pa.int32()), chunk.dictionary.cast(pa.large_string()), ordered=field.type.ordered
            )
            for chunk in values.chunks
        ]
        values = pa.chunked_array(chunks, pa.dictionary(pa.int32(), pa.large_string(), field.type.ordered))
    # As floats, long ids beside a missing one would lose their last digits.
    nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
    series = values.to_pandas(types_mapper=nullable.get if values.null_count else None)
    if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or {}):
        # polars lists these in the order in which its process first met them.
        return series.cat.reorder_categories(sorted(series.cat.categories, key=collation_key))
    is_enum = any(key.startswith(b"_PL_ENUM") for key in field.metadata or {})  # older polars do not mark it ordered
    return series.cat.as_ordered() if is_enum else series
