"""From prompts to the internal and verbalized probability of each item (section 3.1, B.4).

Order 0 shows option A as the letter A, and order 1 shows it as B. Wordings with no mass are left
out of an order's mean, but a readout needs both orders: one alone would carry the position bias.
"""

import numpy as np

from probcoupling.analysis.prompt_rows import Prompts
from probcoupling.analysis.settings import Rule
from probcoupling.analysis.statistics import Array, divide

Items = dict[str, Array]
"""Columns with a value for each item and attribute."""


def mean_of_defined(values: Array, axis: int | tuple[int, ...] = 0) -> Array:
    defined = ~np.isnan(values)
    return divide(np.where(defined, values, 0).sum(axis), defined.sum(axis))


def _spread(values: Array) -> Array:
    """The range over wordings, averaged over orders. NaN with one wording."""
    spread = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
    return np.where((~np.isnan(values)).sum(axis=1) > 1, spread, np.nan).mean(axis=0)


def _letter_a(masses: Array) -> Array:
    """P(letter A), renormalised over the two letters."""
    return divide(masses[0], masses[0] + masses[1])


def _for_option_a(p: Array, says_b: Array | bool) -> Array:
    """By order: `p`, which is about the letter said, as a probability of option A."""
    return np.where(np.array([[False], [True]]) == says_b, p, 1 - p)


def _choice(letter_a: Array, says_b: Array, c: Array) -> Items:
    """What the coupling test needs: the answer chosen, its probability and the confidence in it."""
    unknown = np.where(np.isnan(letter_a).any(axis=0), np.nan, 0)
    return {
        "choices": 2 * says_b[0] + ~says_b[1] + unknown,
        "chosen": np.where(says_b, 1 - letter_a, letter_a).mean(axis=0),
        "confidence": np.where(says_b, c[:, 1], c[:, 0]).mean(axis=0) + unknown,
    }


def item_readouts(prompts: Prompts, rule: Rule, constant_confidence: float) -> Items:
    """Every readout of every item and attribute; docs/results.md describes them."""
    by_wording = _letter_a(prompts.letters)
    letter_a = mean_of_defined(by_wording, axis=1)
    internal = _for_option_a(letter_a, says_b=False)

    # Where one letter alone was inserted, it is the choice: rounding can move a near tie.
    asked_a, asked_b = prompts.asked[:, 0], prompts.asked[:, 1]
    says_b = np.where(asked_a != asked_b, asked_b, letter_a < 0.5)
    c_by_wording, c_mass = prompts.confidences[rule]
    c = mean_of_defined(c_by_wording, axis=2)
    no_choice = np.where(np.isnan(letter_a), np.nan, 0)
    stated = np.where(says_b, c[:, 1], c[:, 0]) + no_choice
    both = (_for_option_a(c[:, 0], says_b=False) + _for_option_a(c[:, 1], says_b=True)) / 2

    redrawn = mean_of_defined(_letter_a(prompts.redrawn), axis=1)
    return {
        **prompts.about,
        "internal": internal.mean(axis=0),
        "verbalized": _for_option_a(stated, says_b).mean(axis=0),
        "constant": _for_option_a(constant_confidence + no_choice, says_b).mean(axis=0),
        "both": both.mean(axis=0),
        "completion": mean_of_defined(_letter_a(prompts.completions)[0]),
        **_choice(letter_a, says_b, c),
        **{f"redrawn_{key}": value for key, value in _choice(redrawn, redrawn < 0.5, c).items()},
        "letter_mass": mean_of_defined(prompts.letters.sum(axis=0), axis=(0, 1)),
        "completion_mass": mean_of_defined(prompts.completions.sum(axis=0)[0]),
        "confidence_mass": mean_of_defined(c_mass, axis=(0, 1, 2)),
        "order_bias": internal[0] - internal[1],
        "internal_spread": _spread(by_wording),
        "confidence_spread": _spread(
            np.where(says_b[:, None], c_by_wording[:, 1], c_by_wording[:, 0])
        ),
    }
