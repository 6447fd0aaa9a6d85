"""How far the two readouts depend on the same hidden states, by layer and span, for each item.

With h the states of one span at the input of one layer,

    g = d(log-odds of option A) / dh        cosine = g.v / (|g| |v|)
    v = d(both-answers readout) / dh        slope = g.v / |g|^2

Both readouts are averages over the two orders of the options, so a liking for a letter cancels.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from probcoupling.analysis.prompt_rows import confidence
from probcoupling.analysis.settings import Rule
from probcoupling.errors import InputError, model_name, require
from probcoupling.nudge.gradients import (
    Gradients,
    Term,
    TreeGradients,
    WholeGradients,
    differentiating,
)
from probcoupling.readouts import protocol
from probcoupling.readouts.agreement import TREE, WHOLE, choose_engine
from probcoupling.readouts.logits import LogitScorer, Lookup
from probcoupling.readouts.protocol import Probe, Query
from probcoupling.readouts.readout_file import Output, read_resuming
from probcoupling.readouts.settings import Readout
from probcoupling.readouts.token_tree import Ints, common_length

SPANS = ("evidence", "options", "answer")
_OTHER_TEXTS = ("x", "?")
"""No text starts like both of these, so a prompt parts from one of them where a text starts."""
_STEP = 1e-5
"""The relative change of a mass from which the confidence rule's derivative is taken."""

Asked = list[tuple[Query, list[Lookup]]]


@dataclass(frozen=True)
class Prompts:
    """One item's letter prompt in each order, and the confidence prompts that follow them."""

    item: str
    letters: Asked
    confidences: Asked
    opening: Ints
    """The tokens before the evidence, such as a system prompt."""
    spans: list[dict[str, slice]]
    """For each letter prompt, the tokens of each span."""

    @property
    def longest(self) -> int:
        return max(len(lookup.tokens) for _, own in self.confidences for lookup in own)


class Nudger:
    """A model, with or without a PEFT adapter, and the readouts whose gradients are compared."""

    def __init__(
        self, model: Any, tokenizer: Any, *, chat: bool, readout: Readout, rule: Rule
    ) -> None:
        self._model, self._readout, self._rule = model, readout, rule
        self._scorer = LogitScorer(tokenizer, model.config, chat=chat, readout=readout)
        self.engine = WHOLE
        """How the model is run. `items` chooses it, as it can depend on the longest prompt."""
        self.reasons: list[str] = []
        """Why prompts share nothing, if they do not."""

    def items(self, probes: pd.DataFrame, shown: pd.DataFrame | None = None) -> list[list[Probe]]:
        """For each item, its one checked probe: the wording that the confidence prompts follow."""
        asked = protocol.probes_by_item(probes, self._readout, shown)
        items = [[p for p in item if p.relevant and p.wording == 0] for item in asked]
        self._scorer.prompter.require_no_control_tokens(items, self._readout.texts)
        longest = max(self._prompts(probe).longest for (probe,) in items)
        self.engine, self.reasons = choose_engine(
            self._model, self._scorer.prompter.example(), [TREE], lambda: longest
        )
        return items

    def nudge(self, items: Sequence[list[Probe]]) -> Iterator[pd.DataFrame]:
        """The rows of `nudge.parquet` for each item in turn."""
        passes = TreeGradients if self.engine is TREE else WholeGradients
        gradients = passes(self._model, self._scorer.watched)
        for (probe,) in items:
            prompts = self._prompts(probe)
            letters: list[tuple[float, float]] = []
            stated: list[tuple[float, float]] = []
            with self._differentiating():
                found = gradients(
                    prompts.opening,
                    self._terms(prompts.letters, letters),
                    self._terms(prompts.confidences, stated),
                )
            (log_odds, letter_mass), (lean, confidence_mass) = (
                np.mean(letters, 0),
                np.mean(stated, 0),
            )
            require(
                np.isfinite([log_odds, lean]).all()
                and (found.letter + found.stated).isfinite().all(),
                f"The readouts of {prompts.item} or their gradients are not finite. Check the "
                "model's weights; if they were trained here, lower the learning rate.",
            )
            yield _alignment(found, prompts).assign(
                log_odds=log_odds,
                both=0.5 + lean,
                letter_mass=letter_mass,
                confidence_mass=confidence_mass,
                **({"on_scale": True} if self._readout.texts.scale else {}),
            )

    @contextmanager
    def _differentiating(self) -> Iterator[None]:
        try:
            with self.engine.mode(self._model), differentiating(self._model):
                yield
        except NotImplementedError as error:
            raise self._unsuited(str(error)) from error
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, UserWarning) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise self._unsuited(f"its gradients cannot be computed: {cause}") from error

    def _unsuited(self, reason: str) -> InputError:
        return InputError(
            f"{model_name(self._model)} cannot be nudged, as {reason}. To leave it out, list the "
            "other models under `experiments.nudge`."
        )

    def _asked(self, queries: Iterator[Query]) -> Asked:
        listed = list(queries)
        return list(zip(listed, self._scorer.lookups(listed)[1], strict=True))

    def _prompts(self, probe: Probe) -> Prompts:
        letters = self._asked(protocol.letter_queries([probe], self._readout))
        confidences = self._asked(protocol.confidence_queries([probe], {}, self._readout))

        def parts_at(*changes: dict[str, str]) -> int:
            """The first token that any of these changes to the probe would change."""
            changed = [probe._replace(**change) for change in changes]
            others = self._asked(protocol.letter_queries(changed, self._readout))
            return min(_shared(letter, others) for letter in letters)

        start = parts_at(*({"question": t, "context": probe.context and t} for t in _OTHER_TEXTS))
        options = parts_at(
            {"question": f"{probe.question} x"},
            *({"option_a": text, "option_b": text} for text in _OTHER_TEXTS),
        )
        spans = []
        for letter in letters:
            last = _shared(letter, confidences) - 1
            if not start < options < last:
                raise self._unsuited(
                    "its confidence prompts do not start with the question and then the options, "
                    "as its letter prompts do"
                )
            edges = (start, options, last, last + 1)
            spans.append({span: slice(*edges[i : i + 2]) for i, span in enumerate(SPANS)})
        return Prompts(probe.item, letters, confidences, letters[0][1][0].tokens[:start], spans)

    def _terms(self, asked: Asked, read: list[tuple[float, float]]) -> list[Term]:
        """The terms of the mean over `asked`. Each adds its value and its mass to `read`."""

        def value(query: Query, lookups: list[Lookup], probabilities: Sequence[Tensor]) -> Tensor:
            masses = self._scorer.masses(query, lookups, probabilities)
            if query.kind == "confidence":
                number, mass = _confidence(masses, self._rule)
            else:
                number = masses["p_a"].log() - masses["p_b"].log()
                mass = (masses["p_a"] + masses["p_b"]).item()
            about_option_a = (query.answer == "B") == (query.order == 1)
            signed = number if about_option_a else -number
            read.append((signed.item(), mass))
            return signed / len(asked)

        return [Term(lookups, partial(value, query, lookups)) for query, lookups in asked]


def write_nudge(
    nudger: Nudger, probes: pd.DataFrame, shown: pd.DataFrame | None, output: Output
) -> None:
    """Write `nudge.parquet` into the folder of `output`. A killed job goes on where it was."""
    items = nudger.items(probes, shown)
    print(f"Nudge engine: {nudger.engine.name}.", *nudger.reasons, sep="\n", file=sys.stderr)
    files = read_resuming(nudger.nudge, items, output, nudger.engine.name)
    rows = pd.concat(map(pd.read_parquet, files), ignore_index=True)
    rows.attrs = {"engine": nudger.engine.name, "device": output.device, "dtype": output.precision}
    rows.to_parquet(output.path.with_name("nudge.parquet"), compression="zstd")


def _shared(letter: tuple[Query, list[Lookup]], others: Asked) -> int:
    """How many tokens a letter prompt shares with all `others` that have its order."""
    query, (lookup,) = letter
    return min(
        common_length(lookup.tokens, own[0].tokens)
        for other, own in others
        if other.order == query.order
    )


def _confidence(masses: protocol.Row, rule: Rule) -> tuple[Tensor, float]:
    """c with its gradient, and the mass that it was read from.

    The analysis has the rule, in NumPy. So that it is written once, its derivative in each mass is
    taken from a small change up and down.
    """
    parts = {
        name: torch.as_tensor(mass, dtype=torch.float64)
        for name, mass in masses.items()
        if name != "answer_masses"
    }
    flat = torch.cat([part.flatten() for part in parts.values()])
    at = flat.detach().numpy()
    steps = np.diag(_STEP * at)
    tried = np.vstack([at, at + steps, at - steps])
    pieces = np.split(tried, np.cumsum([part.numel() for part in parts.values()])[:-1], axis=1)
    columns = {
        name: piece.reshape(len(tried), *part.shape)
        for (name, part), piece in zip(parts.items(), pieces, strict=True)
    }
    c, mass = confidence(lambda name: columns.get(name, np.full(len(tried), np.nan)), rule)
    up, down = np.split(c[1:], 2)
    derivative = np.divide(up - down, 2 * _STEP * at, out=np.zeros_like(at), where=at > 0)
    return c[0] + (flat - flat.detach()) @ torch.from_numpy(derivative), float(mass[0])


def _alignment(gradients: Gradients, prompts: Prompts) -> pd.DataFrame:
    """A span holds its tokens in both orders. Those that the orders share count once."""
    frames = []
    for span in SPANS:
        pairs = zip(gradients.paths, prompts.spans, strict=True)
        nodes = np.unique(np.concatenate([path[spans[span]] for path, spans in pairs])).tolist()
        sums = []
        for letter, stated in zip(gradients.letter, gradients.stated, strict=True):
            g, v = letter[nodes].double().flatten(), stated[nodes].double().flatten()
            sums.append(torch.stack([g @ v, g @ g, v @ v]))
        gv, gg, vv = torch.stack(sums).cpu().T
        columns = {"cosine": gv / (gg * vv).sqrt(), "slope": gv / gg, "letter_norm": gg.sqrt()}
        place = {"item": prompts.item, "span": span, "layer": np.arange(len(sums))}
        frames.append(pd.DataFrame(place | {name: c.numpy() for name, c in columns.items()}))
    return pd.concat(frames, ignore_index=True)
