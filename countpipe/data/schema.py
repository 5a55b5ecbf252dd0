"""What must hold in every count table."""

from __future__ import annotations

import pandas as pd
import pandera.pandas as pa

from countpipe.data.labels import NOTHING

COUNT_TABLE = pa.DataFrameSchema(
    {
        "image": pa.Column(str, pa.Check.str_length(min_value=1)),
        "object": pa.Column(str),
        "count": pa.Column("int64", pa.Check.ge(0)),
        "lower_bound": pa.Column(bool),
    },
    checks=pa.Check(lambda rows: (rows["object"] != NOTHING) | (rows["count"] == 0), name="counts_name_an_object"),
    unique=["image", "object"],
    strict=True,
)


def schema_faults(table: pd.DataFrame) -> list[str]:
    try:
        COUNT_TABLE.validate(table, lazy=True)
    except pa.errors.SchemaErrors as errors:
        return [
            f"row {fault.index}: {fault.check} ({fault.failure_case!r})" for fault in errors.failure_cases.itertuples()
        ]
    return []
