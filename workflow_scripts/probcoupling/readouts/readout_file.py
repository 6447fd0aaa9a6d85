"""`readouts.parquet`: one row per prompt, raw probabilities only, and where they came from."""

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

FORMAT = 1
METADATA_KEY = b"probcoupling"
SCHEMA = pa.schema(
    {
        "item": pa.string(),
        "attribute": pa.string(),
        "order": pa.int64(),
        "wording": pa.int64(),
        "kind": pa.string(),
        "answer": pa.string(),
        "prompt": pa.string(),
        "p_a": pa.float64(),
        "p_b": pa.float64(),
        "digits": pa.list_(pa.float64()),
        "single_digits": pa.list_(pa.float64()),
        "p_zero": pa.float64(),
        "p_one": pa.float64(),
        "relevant": pa.bool_(),
        "target": pa.float64(),
        "q": pa.float64(),
        "realised": pa.float64(),
        "pi": pa.float64(),
    }
)


def write_readouts(
    path: Path,
    frames: Iterable[pd.DataFrame],
    *,
    model_id: str,
    revision: str,
    spec: Mapping[str, Any],
    spec_hash: str,
    libraries: Sequence[str],
    device: str,
    dtype: str,
) -> None:
    """Write one or more frames of prompt rows, holding one in memory at a time.

    Columns of `SCHEMA` that a frame lacks are null. Further columns are kept, typed as in the
    first frame. The installed versions of `libraries` are recorded.
    """
    provenance = {
        "format": FORMAT,
        "model_id": model_id,
        "revision": revision,
        "spec": spec,
        "spec_hash": spec_hash,
        "versions": {name: version(name) for name in libraries},
        "device": device,
        "dtype": dtype,
    }
    rest = iter(frames)
    first = next(rest)
    further = pa.Schema.from_pandas(
        first.drop(columns=SCHEMA.names, errors="ignore"), preserve_index=False
    )
    metadata = {METADATA_KEY: json.dumps(provenance, sort_keys=True, default=dict)}
    schema = pa.schema([*SCHEMA, *further], metadata=metadata)
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for frame in chain([first], rest):
            columns = [
                pa.array(frame[field.name], field.type, from_pandas=True)
                if field.name in frame and frame[field.name].notna().any()
                else pa.nulls(len(frame), field.type)
                for field in schema
            ]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def read_provenance(path: Path) -> dict[str, Any]:
    return json.loads(pq.read_schema(path).metadata[METADATA_KEY])
