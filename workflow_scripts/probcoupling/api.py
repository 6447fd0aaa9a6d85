"""For notebooks: readouts, statistics and a study's results, on the pipeline's own code."""

from pathlib import Path
from typing import Any

import pandas as pd

from probcoupling.analysis.notebook import alignment, coupling_test, findings, items_from_prompts
from probcoupling.analysis.settings import Analysis
from probcoupling.data.questions.items import question_probes
from probcoupling.data.questions.user_files import questions_from
from probcoupling.errors import InputError, require
from probcoupling.figures.tables import read_table
from probcoupling.models.hardware import Device, Precision, choose_hardware
from probcoupling.readouts.prompt_file import read_prompts, shipped_prompts
from probcoupling.readouts.settings import Readout

__all__ = [
    "Analysis",
    "InputError",
    "alignment",
    "coupling_test",
    "findings",
    "items_from_prompts",
    "load",
    "read",
    "results",
    "score",
]


def load(
    model_id: str,
    *,
    revision: str = "main",
    store: str | Path = "store",
    tokenizer: str | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
) -> tuple[Any, Any]:
    """A hub model, folder or adapter, and its tokenizer, loaded as the pipeline does it."""
    from probcoupling.models.fetching import fetch_model
    from probcoupling.models.loading import load_model, load_tokenizer

    store = Path(store).expanduser()
    hardware = choose_hardware(device, precision)
    lock = fetch_model(model_id, revision, chat=False, store=store, tokenizer=tokenizer)
    return load_model(lock, store, hardware), load_tokenizer(lock, store)


def score(
    model: Any,
    tokenizer: Any,
    questions: pd.DataFrame,
    *,
    chat: bool,
    wordings: int | None = None,
    prompts: str | Path | None = None,
) -> pd.DataFrame:
    """One row per prompt, as in `readouts.parquet`. Items are numbered q1, q2, ... by position.

    `questions` has the columns `question`, `option_a`, `option_b` and, optionally, `answer`
    and `context`, the text to show before the question. `prompts` names a prompts file.
    """
    from probcoupling.readouts.reader import read_probes

    require(not model.training, "The model is in training mode. Call `model.eval()` first.")
    require(not chat or tokenizer.chat_template, "No chat template. Pass `chat=False`.")
    records = questions.astype(object).where(questions.notna(), None).to_dict("records")
    probes = question_probes(questions_from(records))
    named = [name for name in questions if str(name).strip().lower() == "context"]
    require(len(named) < 2, "The data frame has two columns named context. Keep one.")
    contexts = questions[named[0]].fillna("").astype(str).to_numpy() if named else ""
    shown = pd.DataFrame({"item": probes["item"].unique(), "context": contexts})
    own = read_prompts(Path(prompts).expanduser()) if prompts else None
    most = (own or shipped_prompts()).wordings
    readout = Readout(wordings=most if wordings is None else wordings, prompts=own)
    return read_probes(model, tokenizer, probes, chat=chat, readout=readout, shown=shown)


def read(
    model: Any,
    tokenizer: Any,
    questions: pd.DataFrame,
    *,
    chat: bool,
    wordings: int | None = None,
    prompts: str | Path | None = None,
    analysis: Analysis | None = None,
) -> pd.DataFrame:
    """Both readouts of each question, as in `tables/items.parquet`, on the index of `questions`."""
    rows = score(model, tokenizer, questions, chat=chat, wordings=wordings, prompts=prompts)
    items = items_from_prompts(rows, analysis or Analysis()).set_index("item")
    return items.loc[rows["item"].unique()].set_axis(questions.index)


def results(folder: str | Path) -> dict[str, pd.DataFrame]:
    """The tables of a study, such as `results/quick`, by name."""
    tables = Path(folder, "tables").expanduser()
    found = {path.stem: read_table(path) for path in sorted(tables.glob("*.csv"))}
    found |= {path.stem: pd.read_parquet(path) for path in tables.glob("*.parquet")}
    require(found, f"{tables} holds no tables. Name a study's folder, after `snakemake all`.")
    return found
