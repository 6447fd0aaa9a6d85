"""Each wording's statistics come from that wording alone."""

from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.analysis.wordings import wordings_table

RUN = Run("people", "model", "frequency-concise", "icl", 0)


def rows_where_the_second_wordings_say_the_opposite():
    rows = []
    for (item, target), order in product(enumerate(np.linspace(0.1, 0.9, 12)), range(2)):
        about = {"item": str(item), "attribute": "job", "target": target, "order": order}
        for wording, p in enumerate([target, 1 - target, target]):
            a = 1 - p if order else p
            own = about | {"wording": wording}
            rows += [own | {"kind": "letter", "p_a": a, "p_b": 1 - a}] * (wording < 2)
            stated = own | {"kind": "confidence", "stated_mass": 1.0}
            rows += [
                stated | {"answer": "A", "stated": a},
                stated | {"answer": "B", "stated": 1 - a},
            ]
    return pa.Table.from_pandas(pd.DataFrame(rows))


def test_a_wording_that_reverses_a_readout_shows_in_its_own_row_only():
    rows = rows_where_the_second_wordings_say_the_opposite()
    table = wordings_table([RUN], lambda _: rows, Analysis(bootstrap=20)).set_index("prompt")
    assert table["wording"].tolist() == [0, 1, 2, 0, 1]
    assert table.loc["confidence", "ccc_both_target"].tolist() == pytest.approx([1, -1, 1])
    assert table.loc["question", "ccc_internal_target"].tolist() == pytest.approx([1, -1])
    assert table.loc["question", "ccc_both_target"].tolist() == pytest.approx([0.6, 0.6])
