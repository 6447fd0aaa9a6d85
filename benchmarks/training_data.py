"""The passages that the training benchmarks use: a random sample of the template generator's.

They are kept in a file with SmolLM2's tokens, so that a bare GPU node needs neither the generator
nor a tokenizer. `python -m benchmarks.training_data` draws them again.
"""

import tempfile
from pathlib import Path

import pandas as pd

from probcoupling.training.passages import tokenize

SAMPLE = Path(__file__).with_name("training_passages.parquet")


def template_batches(source, count, tokenizer=None):
    rows = pd.read_parquet(SAMPLE).query("source == @source")
    stored = [tokens.tolist() for tokens in rows["tokens"]]
    passages = stored if tokenizer is None else tokenize(rows["text"], tokenizer)
    assert 16 * count <= len(passages)
    return [passages[16 * i : 16 * (i + 1)] for i in range(count)]


def generate(folder):
    """From the paper's 500 entities, so that a batch shares no more names than a real one."""
    from probcoupling.data.passages.settings import Corpus
    from testbed.data_pipeline import Pipeline, shipped

    pipeline = Pipeline(folder, shipped("occupation"), 500, Corpus(passages=12))
    for source in ("frequency-concise", "frequency-detailed"):
        pipeline.build(source)
        rows = pipeline.read(f"corpus/{source}/filtered").sample(400, random_state=0)
        yield rows[["text"]].assign(source=source)


def main():
    from benchmarks.models import CPU_MODELS, build_tokenizer

    with tempfile.TemporaryDirectory() as folder:
        rows = pd.concat(generate(Path(folder)))
    rows["tokens"] = tokenize(rows["text"], build_tokenizer(CPU_MODELS[0], ()))
    rows.to_parquet(SAMPLE, index=False, compression="zstd")


if __name__ == "__main__":
    main()
