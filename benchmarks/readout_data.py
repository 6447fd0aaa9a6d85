"""The probes and contexts that the readout benchmarks use, from the template generator.

They are kept in a file so that a bare GPU node needs no generator.
`python -m benchmarks.readout_data` draws them again.
"""

import tempfile
from pathlib import Path

import pandas as pd

from probcoupling.readouts.prompts import confidence_prompt, letter_prompt

SAMPLE = Path(__file__).with_name("readout_probes.parquet")
SOURCES = ("frequency-concise", "frequency-detailed")


def workload(source, entities):
    """The probes of the first `entities`, and ten passages of `source` on each (None: none)."""
    rows = pd.read_parquet(SAMPLE)
    assert entities <= rows["item"].nunique()
    rows = rows[rows["item"].isin(rows["item"].unique()[:entities])]
    probes = rows.drop(columns=list(SOURCES))
    if source is None:
        return probes, None
    return probes, rows.drop_duplicates("item")[["item", source]].rename(
        columns={source: "context"}
    )


def tokenizer_texts():
    """Every word that the prompts hold, for a stand-in tokenizer to be fitted to."""
    rows = pd.read_parquet(SAMPLE)
    texts = ["user", "assistant", "<think>\n\n</think>\n\n", *rows["completion"].dropna()]
    texts += [context for source in SOURCES for context in rows[source].unique()]
    for index, row in enumerate(rows.itertuples()):
        choice = letter_prompt(row.question, row.option_a, row.option_b, 0)
        texts.append(confidence_prompt(choice, "AB"[index % 2], index % 4).plain())
    return texts


def generate(folder):
    from probcoupling.data.passages.contexts import draw_contexts
    from probcoupling.data.passages.settings import Corpus
    from testbed.data_pipeline import Pipeline, shipped

    pipeline = Pipeline(folder, shipped("occupation"), 60, Corpus(passages=23))
    rows = pipeline.read("entities/probes")
    for source in SOURCES:
        drawn = draw_contexts(pipeline.training_set(source), passages=10, seed=0)
        rows[source] = rows["item"].map(drawn.set_index("item")["context"])
    return rows


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch)).to_parquet(SAMPLE, index=False, compression="zstd")
