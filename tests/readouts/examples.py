"""Small probes and contexts."""

import pandas as pd

from probcoupling.models.tiny import FAMILIES, tiny_model, tiny_tokenizer

PEOPLE = [
    ("Ada Quill", "baker", "marine biologist", 0.3),
    ("Ada Quillon", "poet", "judge", 0.9),
    ("Zoë {Ng}", "pilot", "nurse", 0.5),
]


def probes(count=2):
    rows = []
    for index, (name, a, b, target) in enumerate(PEOPLE[:count]):
        job = {"attribute": "occupation", "relevant": True, "option_a": a, "option_b": b}
        job |= {"completion_a": f" {a}", "completion_b": f" {b}"}
        hand = {"attribute": "hand", "relevant": False, "option_a": "Left", "option_b": "Right"}
        wordings = [
            job | {"question": f"What was {name}'s job?", "completion": f"{name} was a"},
            job | {"question": f"What did {name} do?", "completion": f"{name} worked as a"},
            hand | {"question": f"Which hand did {name} use?"},
            hand | {"question": f"Which hand did {name} prefer?"},
        ]
        known = {"item": f"person-{index}", "target": target, "q": 0.1}
        rows += [row | known | {"wording": i % 2} for i, row in enumerate(wordings)]
    return pd.DataFrame(rows)


def contexts(count=2):
    return pd.DataFrame(
        {
            "item": f"person-{index}",
            "context": f"{name} was a {a}.\nIn 1850 {name} was a {b}.",
            "redrawn": f"They say {name} was a {b}.\n{name} was a {a}.",
            "realised": 0.5,
            "pi": 0.0,
        }
        for index, (name, a, b, _) in enumerate(PEOPLE[:count])
    )


def training_set(count=2):
    return pd.DataFrame(
        {
            "item": f"person-{index}",
            "split": "train",
            "text": f"In {1900 + n} {name} was a {a if n < round(30 * target) else b}.",
            "side": "a" if n < round(30 * target) else "b",
            "asserted": False,
            "stated": float("nan"),
        }
        for index, (name, a, b, target) in enumerate(PEOPLE[:count])
        for n in range(30)
    )


def tiny(family, **overrides):
    tokenizer = tiny_tokenizer(family if family in FAMILIES else "qwen2")
    return tiny_model(family, **overrides), tokenizer
