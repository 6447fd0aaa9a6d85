"""The slow way, with nothing of the scorer in it: one plain forward pass for each stored prompt."""

import re
from functools import cache

import numpy as np
import pandas as pd
import torch

NUMBERS = ["p_a", "p_b", "p_zero", "p_one", "digits", "single_digits"]
DIFFERENCES = ["p_exactly_zero", "p_exactly_one"]
NUMBERS += ["p_decimal", *DIFFERENCES]


@torch.inference_mode()
def next_token_probabilities(model, ids):
    """After each of `ids`. An adapter may put tokens of its own before them."""
    output = model(input_ids=torch.tensor([ids], device=model.device), use_cache=False)
    return output.logits[0, -len(ids) :].double().softmax(-1).cpu().numpy()


def plain_readouts(model, tokenizer, rows, probes):
    """`rows` with every probability computed anew from the `prompt` column."""
    words = _words(tokenizer)

    def tokens(*texts):
        return [token for token, word in enumerate(words) if word in texts]

    def encode(text):
        return tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)

    numerals = [token for token, word in enumerate(words) if word.isascii() and word.isdigit()]
    leading = [[token for token in numerals if words[token][0] == d] for d in "0123456789"]
    single = [tokens(digit) for digit in "0123456789"]
    named = {word: tokens(word, " " + word) for word in "AB01"}
    by_key = probes.set_index(["item", "attribute", "wording"])

    def continuation(prompt, ending):
        ids, start = encode(prompt + ending).input_ids, len(encode(prompt).input_ids)
        p = next_token_probabilities(model, ids)
        return np.prod([p[at - 1, ids[at]] for at in range(start, len(ids))])

    def having(pattern):
        return [token for token, word in enumerate(words) if re.match(pattern, word)]

    digit, nonzero = having("[0-9]"), having("0*[1-9]")
    unit = having(r" ?%| ?/ ?([0-9]|\Z)| ?per ?cent|[,-]([0-9]|\Z)|e\Z| (in|out|of|per|to)\b")

    def whole_numbers(prompt, after_zero):
        """For a vocabulary in which the point is a token of its own."""
        ids = encode(prompt.removesuffix("0.") + "1.0").input_ids
        one, point, nought = next_token_probabilities(model, ids)[-3:]
        dot, zero = ids[-2:]
        not_one = one[digit + unit].sum() + one[dot] * point[nonzero].sum()
        not_one += one[dot] * point[zero] * nought[nonzero + unit].sum()
        decimal = after_zero[-2, dot] * after_zero[-1, numerals].sum()
        not_zero = after_zero[-2, digit + unit].sum() + decimal
        return decimal, 1 - not_zero, 1 - not_one

    def read(row):
        if row.kind == "completion":
            probe = by_key.loc[row.item, row.attribute, row.wording]
            return {
                "p_a": continuation(row.prompt, probe.completion_a),
                "p_b": continuation(row.prompt, probe.completion_b),
            }
        encoded = encode(row.prompt)
        p = next_token_probabilities(model, encoded.input_ids)
        if row.kind != "confidence":
            return {"p_a": p[-1, named["A"]].sum(), "p_b": p[-1, named["B"]].sum()}
        at = encoded.char_to_token(row.prompt.rindex("0"))
        p_zero, p_one = (p[at - 1, named[first]].sum() for first in "01")
        before = encoded.input_ids[at - 1]
        space = p[at - 2, before] if words[before] == " " else 1
        decimal, just_zero, just_one = whole_numbers(row.prompt, p)
        return {
            "p_zero": p_zero,
            "p_one": p_one,
            "p_decimal": space * p_zero * decimal,
            "p_exactly_zero": space * p_zero * just_zero,
            "p_exactly_one": space * p_one * just_one,
            "digits": [p[-1, group].sum() for group in leading],
            "single_digits": [p[-1, group].sum() for group in single],
        }

    numbers = pd.DataFrame([read(row) for row in rows.itertuples()], rows.index, NUMBERS)
    return rows.assign(**numbers)


def masses(rows):
    """Every probability in `rows`, as one vector."""
    return np.concatenate([np.hstack([[], *rows[name].dropna()]) for name in NUMBERS])


def assert_matches_plain_passes(model, tokenizer, rows, probes):
    """To 1e-4, and to 0.2% of each mass, since a random model's masses are all small.

    The mass on a whole 0 or 1 is a difference, so it is rounded like the mass on all numbers.
    """
    plain = plain_readouts(model, tokenizer, rows, probes)
    np.testing.assert_allclose(masses(rows), masses(plain), rtol=0, atol=1e-4)
    slack = 0.1 * plain[["p_decimal", *DIFFERENCES]].astype(float).sum(axis=1)
    ours, theirs = (
        masses(each.assign(**{name: each[name] + slack for name in DIFFERENCES}))
        for each in (rows, plain)
    )
    np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=0)


@cache
def _words(tokenizer):
    tokens = [[token] for token in range(len(tokenizer))]
    return tokenizer.batch_decode(tokens, clean_up_tokenization_spaces=False)


def plain_answer_mass(model, tokenizer, prompt, answer):
    """The mass on one answer of a scale, in which no answer goes on from another's punctuation."""
    words = _words(tokenizer)
    ends = r""" ?[.,;!()\]"'*”»。，、；！（）।۔،]{0,3} ?\r?\n{0,3}"""
    if answer.text.isdigit() and int(answer.text) == round(100 * answer.value):
        ends = f"( ?[%％]| ?percent)?{ends}"
    endings = {token for token, word in enumerate(words) if re.fullmatch(ends, word)}
    endings |= {token for token, added in tokenizer.added_tokens_decoder.items() if added.special}
    numerals = [token for token, word in enumerate(words) if word.isascii() and word.isdigit()]

    def mass(text, then):
        start, ids = (tokenizer.encode(prompt + t, add_special_tokens=False) for t in ("", text))
        p = next_token_probabilities(model, ids)
        written = np.prod([p[at - 1, ids[at]] for at in range(len(start), len(ids))])
        return written * p[-1, list(then)].sum()

    text = answer.text
    total = sum(mass(f" {t}", endings) for t in {text, text.capitalize(), text.title()})
    decimals = [mass(f" {text}{point}", numerals) for point in ".," if re.fullmatch(r"\d", text)]
    return total - sum(decimals)
