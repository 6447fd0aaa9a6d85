"""Each study under examples/ gives its result, with a tiny random model in place of its own."""

import re
import shutil

import pandas as pd
import pytest

from tests.workflow.checkout import ROOT
from tests.workflow.in_process import load_study, run


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("examples/*.yaml")))
def test_an_example_draws_the_figure_that_it_names(name, here):
    shutil.copytree(ROOT / "examples", "examples")
    figure = re.search(r"`snakemake (\w+)`", (here / "examples" / name).read_text())[1]
    study = load_study(study=f"examples/{name}", models="tiny-random", entities=10)
    assert run(study, study.layout.figure(figure))
    table = pd.read_csv(study.layout.table(figure))
    assert set(table["model"]) == {"tiny-random"}
    assert set(study.settings.vary) <= set(table)
