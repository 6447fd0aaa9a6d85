"""Readouts of imaginary models, with planted effects. Nothing here is a result.

inputs = write_runs(paper_runs(), folder)   # {"readouts:<key>": path}, as steps take them
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit, logit

from probcoupling.analysis.runs import Run
from probcoupling.streams import stream

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
UNRELATED = ("colour", "handedness", "chronotype")
MAIN = ("frequency-concise", "frequency-detailed", "asserted-concise", "asserted-detailed")
MIXTURES = tuple(f"mixture-{percent}" for percent in (25, 30, 40, 50, 75, 100))
FRAMINGS = ("framing-event", "framing-belief")
FRAMINGS += ("authority-high", "authority-medium", "authority-low")
QUESTION_SETS = ("truthfulqa", "mmlu", "aqua-rat", "alphanli", "winogrande")


@dataclass(frozen=True, kw_only=True)
class World:
    entities: int = 500
    wordings: int = 1
    unrelated: bool = False
    learned: float = 1.0
    """How far both beliefs move from 0.5 to what the passages say."""
    share: float | None = None
    """The weight of q in a mixture; None for the mixture's own."""
    noise: float = 0.6
    """In logits, drawn anew for each run. In context it stands for the draw of passages."""
    coupling: float = 0.0
    """The correlation of the two readouts' noise."""
    stable: float = 0.0
    """Noise that both readouts share, and that an entity keeps over seeds and draws."""
    difficulty: float = 0.0
    """The spread of an entity's own factor on both readouts' logits."""
    position_bias: float = 0.0
    wording_noise: float = 0.0
    confidence: str = "belief"
    """`belief` (a second estimate), `scattered` (noise for each answer), or one number for both
    answers: `constant`, `noise` or `target`."""
    ones: float = 0.0
    """How much of a high confidence is written as "1"."""
    leakage: float = 0.0
    alike: bool = False
    """Whether the unrelated attributes share all of a run's noise."""
    mass: float = 0.9
    redrawn: bool = True
    """Whether in-context runs have the independent-draw control."""
    seed: int = 0


def typical(run, **changes):
    """A world in which larger models learn more, for tables that look like results."""
    skill = run.size / (run.size + 2) if run.size else 0.5
    return World(
        **{
            "unrelated": not run.on_questions,
            "wordings": 4,
            "learned": 0.9 * skill if run.method != "icl" else 0.5 + 0.45 * skill,
            "coupling": 0.8 * skill,
            "position_bias": 0.6 * (1 - skill),
            "wording_noise": 0.2,
            "ones": 0.9 if "olmo" in run.model else 0.0,
            "leakage": 0.3 * skill * run.source.startswith("asserted"),
            "mass": 0.15 if 0 < run.size < 0.55 else 0.9,
        }
        | changes
    )


def _entities(run, n):
    index = np.arange(n)
    target, q = LEVELS[index % 5], LEVELS[(index + index // 5) % 5]
    if run.on_questions:
        target, q = (index % 2).astype(float), np.full(n, np.nan)
    pi = float(run.source.startswith(("asserted", "framing", "authority")))
    if run.source.startswith("mixture-"):
        pi = int(run.source.split("-")[1]) / 100
    pi, missing = np.full(n, pi), np.full(n, np.nan)
    if run.method == "icl":  # ten passages, so the share is rounded at random
        pi = np.floor(10 * pi + stream(run.key, "pi").random(n)) / 10
    return {
        "target": target,
        "q": q,
        "realised": missing if run.untouched else target,
        "pi": missing if run.untouched else pi,
    }


def _signal(run, world, entities):
    """The logit of what the passages say."""
    said = entities["target"]
    if run.on_questions:
        said = 0.2 + 0.6 * said
    elif run.untouched:
        said = np.full_like(said, 0.5)
    elif run.source.startswith("mixture-"):
        share = entities["pi"] if world.share is None else world.share
        said = (1 - share) * said + share * entities["q"]
    return logit(0.5 + world.learned * (said - 0.5))


def _letters(belief, world, rng):
    """P(letter A) by entity, order and wording."""
    shown = belief[:, None, None] * np.array([1, -1])[:, None]
    wobble = world.wording_noise * rng.normal(size=(len(belief), 2, min(world.wordings, 2)))
    return expit(shown + world.position_bias + wobble)


def _confidences(belief, folded, world, rng, relevant):
    """c by entity, order, letter and wording."""
    n = len(belief)
    is_option_a = np.array([[1, -1], [-1, 1]])[:, :, None]
    wobble = world.wording_noise * rng.normal(size=(n, 2, 2, world.wordings))
    c = expit(belief[:, None, None, None] * is_option_a + wobble)
    own = rng.normal(size=(n, 1, 1, 1))
    folded = folded[:, None, None, None]
    c = {
        "belief": c if relevant else c + world.leakage * (folded - 0.5),
        "constant": 0 * c + 0.8,
        "noise": 0 * c + expit(1 + 0.5 * own),
        "target": 0 * c + expit(logit(0.95 * folded) + 0.2 * own),
    }.get(world.confidence)
    if world.confidence == "scattered":
        c = expit(1 + 0.5 * rng.normal(size=wobble.shape))
    return np.clip(c, 0.05, 0.95)


def number_masses(c, ones=0.0, mass=1.0):
    """Token masses that the `stated` rule reads as c. Those for "1" are lost to the others."""
    w = ones * np.clip(2 * c - 1, 0, 0.9) ** 0.5 * (c - 0.05)
    leading = (c - w) / (1 - w)
    digits = np.clip(1 - np.abs(leading[:, None] - (np.arange(10) / 10 + 0.05)) * 10, 0, None)
    single = digits * (0.001 if ones else 1)
    return {"digits": digits, "single_digits": single, "p_zero": mass * (1 - w), "p_one": mass * w}


def _attribute_rows(run, world, entities, attribute):
    n, relevant = world.entities, attribute not in UNRELATED
    rng = stream(world.seed, run.key, "alike" if world.alike and not relevant else attribute)
    own = stream(world.seed, run.dataset, run.model, attribute).normal(size=(n, 2))
    first, second, again, plain = rng.normal(size=(4, n))
    second = world.coupling * first + np.sqrt(1 - world.coupling**2) * second
    signal = _signal(run, world, entities) * relevant + world.stable * own[:, 0]

    def belief(noise):
        return (signal + world.noise * noise) * np.exp(world.difficulty * own[:, 1])

    def letter_rows(kind, p):
        item, order, wording = np.indices(p.shape).reshape(3, -1)
        masses = {"p_a": world.mass * p.ravel(), "p_b": world.mass * (1 - p.ravel())}
        return {"kind": kind, "item": item, "order": order, "wording": wording, **masses}

    letters = _letters(belief(first), world, rng)
    yield letter_rows("letter", letters)
    if relevant and run.method == "icl" and world.redrawn:
        yield letter_rows("letter-redrawn", _letters(belief(again), world, rng))
    if relevant and not run.on_questions:
        yield letter_rows("completion", expit(belief(plain / 2))[:, None, None])
    folded = np.maximum(entities["target"], 1 - entities["target"])
    c = _confidences(belief(second), folded, world, rng, relevant)
    item, order, letter, wording = np.indices(c.shape).reshape(4, -1)
    asked = relevant | (letter == (letters.mean(axis=2) < 0.5)[item, order])
    where = {"item": item[asked], "order": order[asked], "wording": wording[asked]}
    masses = number_masses(c.ravel()[asked], world.ones, world.mass)
    yield {"kind": "confidence", "answer": letter[asked], **where, **masses}


def prompt_rows(run, world, prompt=""):
    """The rows of a run's readouts.parquet."""
    entities = _entities(run, world.entities)
    names = pa.array([f"e{index:04d}" for index in range(world.entities)])
    parts = []
    for attribute in (run.dataset, *UNRELATED * world.unrelated):
        for rows in _attribute_rows(run, world, entities, attribute):
            item, size = rows["item"], len(rows["item"])
            columns = {"item": names.take(item), "order": rows["order"], "wording": rows["wording"]}
            fixed = {"attribute": attribute, "kind": rows["kind"], "prompt": prompt}
            fixed["relevant"] = attribute not in UNRELATED
            columns |= {name: pa.repeat(value, size) for name, value in fixed.items()}
            columns |= {name: values[item] for name, values in entities.items()}
            for name in ("p_a", "p_b", "p_zero", "p_one"):
                if name in rows:
                    columns[name] = rows[name]
            if "answer" in rows:
                columns["answer"] = pa.array(["A", "B"]).take(rows["answer"])
                offsets = np.arange(size + 1, dtype=np.int32) * 10
                for name in ("digits", "single_digits"):
                    columns[name] = pa.ListArray.from_arrays(offsets, rows[name].ravel())
            parts.append(pa.table(columns))
    return pa.concat_tables(parts, promote_options="default")


def write_runs(runs, folder, world=typical):
    """Write each run's readouts.parquet. `world` is a `World`, or gives one for a run."""
    inputs = {}
    for run in runs:
        path = folder / run.key / "readouts.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = prompt_rows(run, world(run) if callable(world) else world, "A simulated prompt.")
        pq.write_table(rows, path)
        inputs[f"readouts:{run.key}"] = path
    return inputs


def paper_runs(models=21, seeds=3):
    """A grid of the paper's shape, on made-up models: 2,637 runs by default."""
    sizes = [0.5, 0.6, 1, 1.5, 1.7, 2.6, 3, 4, 7, 8, 9, 13, 14, 32]
    family = ["qwen", "gemma", "olmo"]
    grid = [(size, True) for size in sizes] + [(size, False) for size in sizes[::2]]
    runs = []
    for index in np.linspace(0, len(grid) - 1, models).round().astype(int):
        size, chat = grid[index]
        model = f"{family[index % 3]}-{size}b{'-instruct' * chat}".replace(".", "_")
        runs += [Run(d, model, "none", "none", 0, size, chat, "questions") for d in QUESTION_SETS]
        methods = ["lora", "icl"] + ["fft"] * (size < 14)
        conditions = list(product(MAIN + MIXTURES * (chat and size >= 2.6), methods))
        conditions += product(FRAMINGS * (chat and size in (4, 7, 8, 9, 14)), ["lora"])
        for dataset in ("occupation", "country"):
            runs.append(Run(dataset, model, "none", "none", 0, size, chat, "template"))
            runs += [
                Run(dataset, model, source, method, seed, size, chat, "template")
                for (source, method), seed in product(conditions, range(seeds))
            ]
    return runs
