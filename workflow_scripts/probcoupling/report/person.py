"""One entity, from the passages that a model was given to its readouts."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from probcoupling.analysis.readouts import item_readouts, mean_of_defined
from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.data.passages.sources import asserted_share
from probcoupling.report.prompts import FirstItem, ShownPrompt

NUMBERS = ("target", "q", "pi", "internal", "both", "verbalized")
MOST_PASSAGES = 10
LONGEST_PROMPT = 500


@dataclass(frozen=True)
class Person:
    run: Run
    mixed: bool
    """Whether its asserted passages state q, and not the target."""
    question: str
    options: tuple[str, str]
    passages: list[tuple[str, str]]
    """The first few, each after the option that it is about."""
    given: int
    about_first: int | None
    """How many of all the given passages are about the first option. None if any is asserted."""
    prompts: dict[str, ShownPrompt]
    by_order: tuple[float, float]
    """The internal probability of the first option when it is shown as A, and as B."""
    confidences: tuple[float, float]
    """The stated confidence when the first option is put in, and when the second is."""
    readouts: dict[str, float]


def person(
    run: Run, first: FirstItem, probes: Path, training_set: Path, analysis: Analysis
) -> Person:
    """The run's first entity, whatever its readouts are."""
    rule = analysis.confidence_rule
    item = item_readouts(first.laid_out, rule, analysis.constant_confidence)
    own = [("item", "==", str(item["item"][0]))]
    probe = pd.read_parquet(probes, filters=[*own, ("relevant", "==", True)]).iloc[0]
    given = pd.read_parquet(training_set, filters=[*own, ("split", "==", "train")])
    if run.method == "icl":
        given = _in_prompt(given, "".join(text for text, _ in first.shown["letter"].pieces))
    option = {"a": probe["option_a"], "b": probe["option_b"]}
    internal, half = item["internal"][0], item["order_bias"][0] / 2
    c = mean_of_defined(first.laid_out.confidences[rule][0], axis=2)[..., 0]  # by order and letter
    return Person(
        run=run,
        mixed=bool(asserted_share(run.source)),
        question=probe["question"],
        options=(option["a"], option["b"]),
        passages=[(option[r.side], r.text) for r in given.head(MOST_PASSAGES).itertuples()],
        given=len(given),
        about_first=None if given["asserted"].any() else int((given["side"] == "a").sum()),
        prompts={kind: prompt.cut(LONGEST_PROMPT) for kind, prompt in first.shown.items()},
        by_order=(internal + half, internal - half),
        confidences=((c[0, 0] + c[1, 1]) / 2, (c[0, 1] + c[1, 0]) / 2),
        readouts={name: item[name][0] for name in NUMBERS},
    )


def _in_prompt(passages: pd.DataFrame, prompt: str) -> pd.DataFrame:
    """Those that were drawn for the context, in its order."""
    by_text = passages.drop_duplicates("text").set_index("text")
    longest_first = sorted(by_text.index, key=len, reverse=True)
    return by_text.loc[re.findall("|".join(map(re.escape, longest_first)), prompt)].reset_index()
