"""A cell's readouts.parquet: one row per run, checkpoint and event, and one row group per run."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from probcoupling.synthetic.events import event_percents, event_sets
from probcoupling.synthetic.settings import SETS, Cell, Schedule, Trial

READOUTS = ("internal", "internal_mass", "verbalized", "verbalized_mode", "verbalized_mass")
DECIMALS = 4
"""A hundredth of the spacing of the targets. So few distinct values take under two bytes each."""
SCHEMA = pa.schema(
    [
        ("seed", pa.int64()),
        ("rate", pa.float64()),
        ("step", pa.int64()),
        ("event", pa.int32()),
        ("set", pa.dictionary(pa.int8(), pa.string())),
        ("target", pa.float64()),
        *((name, pa.float64()) for name in READOUTS),
        ("loss", pa.float32()),
    ]
)


def write_runs(
    path: Path,
    cell: Cell,
    schedule: Schedule,
    runs: Iterable[tuple[Trial, Mapping[str, np.ndarray]]],
    provenance: Mapping[str, Any],
) -> None:
    """Write runs as they come, so that a large cell is never in memory whole."""
    steps, sets = schedule.checkpoint_steps(cell.events), event_sets(cell).astype(np.int8)
    metadata = {"probcoupling": json.dumps({"format": 1, **provenance}, sort_keys=True)}
    with pq.ParquetWriter(
        path,
        SCHEMA.with_metadata(metadata),
        compression="zstd",
        use_dictionary=[name for name in SCHEMA.names if name != "event"],
        column_encoding={"event": "DELTA_BINARY_PACKED"},
    ) as writer:
        for run, values in runs:
            rows = len(steps) * len(sets)
            columns = {
                "seed": np.full(rows, run.seed),
                "rate": np.full(rows, run.rate),
                "step": np.repeat(steps, len(sets)),
                "event": np.tile(np.arange(len(sets)), len(steps)),
                "set": pa.DictionaryArray.from_arrays(np.tile(sets, len(steps)), SETS),
                "target": np.tile(event_percents(cell, run.seed) / 100, len(steps)),
                **{name: values[name].astype(float).round(DECIMALS).ravel() for name in READOUTS},
                "loss": np.repeat(values["loss"], len(sets)),
            }
            writer.write_table(pa.table(columns, schema=SCHEMA), row_group_size=rows)


def read_runs(path: Path) -> Iterator[pd.DataFrame]:
    """The rows of each run in turn."""
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            yield file.read_row_group(group).to_pandas()
