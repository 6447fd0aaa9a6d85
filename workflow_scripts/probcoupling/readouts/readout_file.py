"""`readouts.parquet`: one row per prompt, raw probabilities only, and where they came from.

A local job saves each chunk of rows as it goes, so that it can resume.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from probcoupling.atomic import replacing
from probcoupling.readouts.protocol import Probe

FORMAT = 2
"""Format 1 lacks `p_decimal`, `p_exactly_zero` and `p_exactly_one`."""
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
        "p_decimal": pa.float64(),
        "p_exactly_zero": pa.float64(),
        "p_exactly_one": pa.float64(),
        "relevant": pa.bool_(),
        "target": pa.float64(),
        "q": pa.float64(),
        "realised": pa.float64(),
        "pi": pa.float64(),
    }
)


@dataclass(frozen=True, kw_only=True)
class Output:
    """Where a job's rows go, and what is recorded beside them."""

    path: Path
    checkpoints: Path
    spec: Mapping[str, Any]
    spec_hash: str
    model_id: str
    revision: str
    device: str
    precision: str


def read_resuming(
    read: Callable[[Sequence[list[Probe]]], Iterable[pd.DataFrame]],
    chunks: Sequence[list[Probe]],
    output: Output,
    engine: str,
) -> list[Path]:
    """A file with the rows of each chunk. Only chunks that no earlier attempt saved are read."""
    # A job may resume on another kind of machine, where chunks and rounding differ.
    setting = "-".join([output.device, output.precision, *engine.replace(",", "").split()])
    folder = output.checkpoints / "readouts" / setting
    files = [folder / f"{chunk[0].Index}-{chunk[-1].Index}.parquet" for chunk in chunks]
    sizes = [len({probe.item for probe in chunk}) for chunk in chunks]
    missing = [index for index, file in enumerate(files) if not _is_whole(file)]
    done = sum(sizes) - sum(sizes[index] for index in missing)
    with tqdm(desc="readouts", unit="item", total=sum(sizes), initial=done, mininterval=2) as bar:
        for index, rows in zip(missing, read([chunks[i] for i in missing]), strict=True):
            with replacing(files[index]) as draft:
                rows.to_parquet(draft, compression="zstd")
            bar.update(sizes[index])
    return files


def _is_whole(file: Path) -> bool:
    """A machine that crashes can leave a file empty or cut short."""
    try:
        pq.read_metadata(file)
    except (OSError, pa.ArrowInvalid):
        return False
    return True


def write_run(frames: Iterable[pd.DataFrame], output: Output, engine: str) -> None:
    local = ["torch", "transformers", "tokenizers", "peft"]
    write_readouts(
        output.path,
        frames,
        model_id=output.model_id,
        revision=output.revision,
        spec=output.spec,
        spec_hash=output.spec_hash,
        libraries=["openai"] if output.device == "hosted" else local,
        device=output.device,
        dtype=output.precision,
        engine=engine,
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
    engine: str | None = None,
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
        "engine": engine,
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
