"""The nudge the slow way, and a real push to hold its slope to.

`plain_nudge` has nothing of the product in it: one forward and one backward pass for each stored
prompt, spans from the text, and the paper's confidence rule written out.
"""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from probcoupling.analysis.prompt_rows import lay_out
from probcoupling.analysis.readouts import item_readouts
from probcoupling.readouts import protocol
from probcoupling.readouts.logits import LogitScorer
from probcoupling.readouts.settings import Readout
from probcoupling.readouts.tree import CPU_LIMITS, TreePasses, tree_mode

SPANS = ("evidence", "options", "answer")


def _shared(one, other):
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), len(one))


class PlainNudge:
    """Gradients by plain autograd, under the confidence rule `single-digit`."""

    def __init__(self, model, tokenizer):
        self.model, self.tokenizer = model.requires_grad_(False), tokenizer
        words = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        self.letters = [[i for i, w in enumerate(words) if w in (x, " " + x)] for x in "AB"]
        self.digits = [words.index(digit) for digit in "0123456789"]

    def _gradient(self, row):
        """Of what one prompt says for option A: by layer, token and channel."""
        ids = self.tokenizer(row.prompt, add_special_tokens=False, return_tensors="pt").input_ids
        embedding = self.model.get_input_embeddings()
        with embedding.register_forward_hook(lambda _, __, out: out.requires_grad_().clone()):
            output = self.model(
                input_ids=ids.to(self.model.device),
                output_hidden_states=True,
                use_cache=False,
                logits_to_keep=1,
            )
        logits = output.logits[0, -1].double()
        if row.kind == "letter":
            value = logits[self.letters[0]].logsumexp(0) - logits[self.letters[1]].logsumexp(0)
        else:
            middles = torch.arange(10).to(logits) / 10 + 0.05
            value = logits[self.digits].softmax(0) @ middles * (1 if row.answer == "A" else -1)
        found = torch.autograd.grad(-value if row.order else value, output.hidden_states[:-1])
        return ids[0].tolist(), torch.cat(found)[:, -ids.shape[1] :].float()

    def gradients(self, rows, question, context=""):
        """For one item's prompt rows: g and v in each order, and the tokens of each span.

        The tokens that both orders start with are the same states, so there the two are added.
        """
        g, v, spans, tokens = [], [], [], []
        for order in (0, 1):
            own = rows[rows["order"] == order]
            (letter,) = own.query("kind == 'letter' and wording == 0").itertuples()
            ids, gradient = self._gradient(letter)
            stated = [self._gradient(row) for row in own.query("kind == 'confidence'").itertuples()]
            shared = min(_shared(ids, longer) for longer, _ in stated)
            g.append(gradient[:, :shared] / 2)
            v.append(sum(each[:, :shared] for _, each in stated) / len(stated) / 2)
            tokens.append(ids)

            offsets = self.tokenizer(
                letter.prompt, add_special_tokens=False, return_offsets_mapping=True
            ).offset_mapping
            places = letter.prompt.index(context or question), letter.prompt.rindex(question)
            start, options = (
                next(i for i, (_, end) in enumerate(offsets) if end > place)
                for place in (places[0], places[1] + len(question))
            )
            edges = [start, options, shared - 1, shared]
            spans.append({span: range(*edges[i : i + 2]) for i, span in enumerate(SPANS)})
        both = _shared(*tokens)
        for pair in (g, v):
            pair[0][:, :both] = pair[1][:, :both] = pair[0][:, :both] + pair[1][:, :both]
        return g, v, spans, both

    def rows(self, rows, question, context=""):
        """`span, layer, cosine, slope` for one item's prompt rows."""
        g, v, spans, both = self.gradients(rows, question, context)
        frames = []
        for span in SPANS:
            tokens = list(spans[0][span]), [token for token in spans[1][span] if token >= both]
            x, y = (
                torch.cat([pair[0][:, tokens[0]], pair[1][:, tokens[1]]], 1).flatten(1).double()
                for pair in (g, v)
            )
            product, length = (x * y).sum(1), x.norm(dim=1)
            values = {"cosine": product / length / y.norm(dim=1), "slope": product / length**2}
            values = {name: value.cpu().numpy() for name, value in values.items()}
            frames.append(pd.DataFrame({"span": span, "layer": range(len(x))} | values))
        return pd.concat(frames, ignore_index=True)


def prompt_rows(tokenizer, config, probe, *, chat=True, wordings=1):
    """The prompts that the readouts put to a model about one probe, with nothing read."""
    readout = Readout(wordings=wordings, completion=False)
    scorer = LogitScorer(tokenizer, config, chat=chat, readout=readout)

    def texts(queries):
        return [{"prompt": text, "p_a": 1, "p_b": 1} for text in scorer.lookups(queries)[0]]

    return protocol.ask([probe], texts, readout)


def pushed_readouts(model, tokenizer, probe, layer, pushes, readout, rule):
    """The log-odds and the both-answers readout, as the product reads them, after a real push.

    `pushes` has, for each order, what is added to the input of `layer` at its first tokens.
    """
    scorer = LogitScorer(tokenizer, model.config, chat=True, readout=readout)
    passes = [TreePasses(model, CPU_LIMITS) for _ in pushes]

    def add(push, _, inputs):
        states = inputs[0].clone()
        states[0, : len(push)] += push
        return states, *inputs[1:]

    def score(queries):
        """The letter prompt comes first and alone, and the confidences go on from its states."""
        rows = []
        for order, push in enumerate(pushes):
            own = [query for query in queries if query.order == order]
            push = push if own[0].kind == "letter" else push[:0]
            with model.get_decoder().layers[layer].register_forward_pre_hook(partial(add, push)):
                rows += scorer.score(passes[order], own)
        return rows

    with tree_mode(model):
        rows = protocol.ask([probe], score, readout)
    letters = rows[rows["kind"] == "letter"]
    log_odds = np.log(letters["p_a"] / letters["p_b"]) @ [0.5, -0.5]
    read = item_readouts(lay_out(pa.Table.from_pandas(rows), [rule]), rule, 0.8)
    return np.array([log_odds, read["both"][0]])


def real_slopes(model, tokenizer, probe, places, sizes, rule, prompts=None):
    """Push along g by as much as should move the log-odds by each of `sizes`, up and down.

    For each span and layer of `places`: how far the log-odds really `moved`, and the change of b
    for each unit of that, between the two pushes (`real_slope`) and for each alone.
    """
    readout = Readout(wordings=1, completion=False, prompts=prompts)
    rows = prompt_rows(tokenizer, model.config, probe)
    g, _, spans, both = PlainNudge(model, tokenizer).gradients(rows, probe.question, probe.context)
    still = pushed_readouts(model, tokenizer, probe, 0, [0 * own[0] for own in g], readout, rule)
    found = []
    for span, layer in places:
        directions = [torch.zeros_like(own[layer]) for own in g]
        for direction, own, tokens in zip(directions, g, spans, strict=True):
            direction[list(tokens[span])] = own[layer, list(tokens[span])]
        squared = directions[0].square().sum() + directions[1][both:].square().sum()
        for size in sizes:
            up, down = (
                pushed_readouts(
                    model,
                    tokenizer,
                    probe,
                    layer,
                    [d * step / squared for d in directions],
                    readout,
                    rule,
                )
                for step in (size, -size)
            )
            slopes = [b / log_odds for log_odds, b in (up - down, up - still, down - still)]
            found.append((span, layer, size, (up - down)[0] / 2, *slopes))
    columns = ["span", "layer", "size", "moved", "real_slope", "slope_up", "slope_down"]
    return pd.DataFrame(found, columns=columns)
