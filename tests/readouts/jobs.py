from pathlib import Path

import pandas as pd

from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.readouts.settings import Readout, Sampling
from probcoupling.shipped import resource
from probcoupling.steps.data import user_questions
from probcoupling.steps.results import summary
from testbed.tasks import make_task

EXAMPLES = Path(__file__).parents[2] / "examples" / "prompts"
SETTINGS = {
    "readout": Readout(wordings=1),
    "sampling": Sampling(samples=4, confidence_samples=2),
    "passages": 10,
    "seed": 0,
    "independent_draw": False,
}
ON_QUESTIONS = Run("example", "model", "none", "none", 0, generator="questions")


def example_probes(folder, questions):
    inputs = {"file": resource("questions/example.csv")}
    user_questions(make_task(folder / "questions", inputs), questions=questions, seed=0)
    return folder / "questions" / "probes.parquet"


def summarise(folder, readouts, run=ON_QUESTIONS):
    """The items table and the one row of the alignment table that the analysis makes of a run."""
    task = make_task(folder / "summary", {f"readouts:{run.key}": readouts})
    summary(task, runs=[run], analysis=Analysis(bootstrap=100))
    alignment = pd.read_csv(task.out / "alignment.csv")
    return pd.read_parquet(task.out / "items.parquet"), alignment.iloc[0]
