"""The start of a parquet file. The files of a paper-sized study are too many to read whole."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

ROWS = 128
"""More than all the prompts of one entity."""


def first_rows(path: Path, columns: Sequence[str]) -> list[dict[str, Any]]:
    # Without a buffer size, pyarrow reads a whole row group to return its first rows.
    with pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        batch = next(file.iter_batches(ROWS, columns=columns, use_threads=False), None)
        return [] if batch is None else batch.to_pylist()
