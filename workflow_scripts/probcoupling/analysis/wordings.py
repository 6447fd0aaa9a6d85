"""`wordings.csv`: the headline statistics, as each wording alone would have given them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import attrgetter

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from probcoupling.analysis.estimates import Row, with_intervals
from probcoupling.analysis.measures import CONCORDANCE, CORRELATION
from probcoupling.analysis.members import from_prompts, grouped
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.tables import GROUP_KEYS, SHARED, RunSet, as_table

KINDS = {"question": "letter", "confidence": "confidence"}
"""The prompts that have wordings, and the kind of their rows."""
MEASURES = {
    name: CONCORDANCE[name]
    for name in ("ccc_internal_target", "ccc_verbalized_target", "ccc_both_target")
}
MEASURES |= {name: CORRELATION[name] for name in ("pearson", "partial", "partial_both")}
COLUMNS = [*GROUP_KEYS, "prompt", "wording", *with_intervals(*MEASURES), "mean_confidence", *SHARED]


def _of_kind(rows: pa.Table, kind: str) -> pa.ChunkedArray:
    return pc.is_in(rows["kind"], pa.array([kind, f"sampled-{kind}"]))


def _wordings(rows: pa.Table) -> list[tuple[str, int]]:
    return [
        (prompt, wording)
        for prompt, kind in KINDS.items()
        for wording in rows["wording"].filter(_of_kind(rows, kind)).unique().to_pylist()
    ]


def _rows(prompt_rows: dict[Run, pa.Table], analysis: Analysis) -> Iterator[Row]:
    def only(prompt: str, wording: int, run: Run) -> pa.Table:
        rows = prompt_rows[run]
        other = pc.and_(_of_kind(rows, KINDS[prompt]), pc.not_equal(rows["wording"], wording))
        kept = pc.invert(other)
        return rows.filter(
            pc.and_(kept, rows["relevant"]) if "relevant" in rows.schema.names else kept
        )

    asked = {run: _wordings(rows) for run, rows in prompt_rows.items()}
    for prompt, wording in sorted({each for own in asked.values() for each in own}):
        having = [run for run in asked if (prompt, wording) in asked[run]]
        read = from_prompts(partial(only, prompt, wording), analysis)
        for group in RunSet(having, read, analysis).groups(untouched=True):
            estimates = group.measure(MEASURES)
            estimates["mean_confidence"] = group.mean("confidence", "no mass")
            yield group.row(estimates, prompt=prompt, wording=wording)


def wordings_table(
    runs: Sequence[Run], rows_of: Callable[[Run], pa.Table], analysis: Analysis
) -> pd.DataFrame:
    """A row for each group of runs and each wording. The other prompt keeps all of its wordings."""
    key = attrgetter("size", "model", "source", "method", "varied")
    table: list[Row] = []
    for alike in grouped(sorted(runs, key=key), key):
        table += _rows({run: rows_of(run) for run in alike}, analysis)
    return as_table(table, COLUMNS)
