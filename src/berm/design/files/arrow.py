"""Arrow tables, polars frames and Parquet files."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from berm.design.factors import collation_key
from berm.errors import DataError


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
        written = (table.schema.pandas_metadata or {}).get("columns", [])
        declared = {column["field_name"] for column in written if column["pandas_type"] == "categorical"}
        columns = [
            _series(field, values, field.name in declared)
            for field, values in zip(table.schema, table.columns, strict=True)
        ]
    except (pa.ArrowException, TypeError) as error:
        raise DataError(f"Cannot read this {type(data).__name__} as a table: {error}") from None
    return pd.DataFrame(dict(enumerate(columns))).set_axis(table.column_names, axis=1)


def _series(field: Any, values: Any, declared: bool) -> pd.Series:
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
    return series.astype("category") if declared else series  # Parquet keeps only categories that are text
