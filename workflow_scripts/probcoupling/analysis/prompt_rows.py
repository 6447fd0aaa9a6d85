"""The rows of readouts.parquet, laid out as arrays whose last axis is item x attribute."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from probcoupling.analysis.settings import Rule
from probcoupling.analysis.statistics import Array, divide
from probcoupling.errors import InputError, require

LABELS = ("item", "attribute", "kind", "answer")
REQUIRED = (*LABELS, "order", "wording", "p_a", "p_b")
ABOUT = ("target", "q", "realised", "pi")
WHOLE_NUMBERS = ("p_exactly_zero", "p_decimal", "p_exactly_one")
"""Files of format 1 lack these."""
OPTIONAL = (*ABOUT, *WHOLE_NUMBERS, "relevant", "stated", "stated_mass", "samples", "unparsed")

MIDPOINTS = np.arange(10) / 10 + 0.05
"""What the digit after "0." stands for, if the second decimal is uniform."""

RULE_COLUMNS: dict[Rule, tuple[str, ...]] = {
    "stated": ("digits", "p_zero", "p_one"),
    "leading-digit": ("digits",),
    "single-digit": ("single_digits",),
}


@dataclass(frozen=True)
class Prompts:
    """One run. NaN marks a prompt that was not asked."""

    about: dict[str, Array]
    letters: Array
    """Masses by letter, order and wording; so are the next two."""
    redrawn: Array
    completions: Array
    asked: Array
    """Whether confidence was asked, by order and inserted letter."""
    confidences: dict[Rule, Array]
    """c and its mass, each by order, inserted letter and wording."""


def confidence(column: Callable[[str], Array], rule: Rule) -> tuple[Array, Array]:
    """Each prompt's c under `rule`, and the mass that the rule read it from (B.4).

    The rules are ways to read a decimal, so another scale gives the same c under all of them.
    """
    if not np.isnan(on_scale := column("stated_mass")).all():
        return column("stated"), on_scale
    digits = column(RULE_COLUMNS[rule][0])
    mass = digits @ np.ones(10)
    c = divide(digits @ MIDPOINTS, mass)
    if rule != "stated":
        return c, mass
    zero, decimal, one = (column(name) for name in WHOLE_NUMBERS)
    total = zero + decimal + one
    whole = divide(one + np.where(decimal > 0, decimal * c, 0), total)

    # Format 1 did not record what follows the first digit, so that digit stands for the number.
    p_zero, p_one = column("p_zero"), column("p_one")
    w = divide(p_one, p_zero + p_one)
    by_first_digit, old = np.where(w == 1, 1, w + (1 - w) * c), np.isnan(total)
    return np.where(old, by_first_digit, whole), np.where(old, p_one + p_zero * mass, total)


def columns_for(rules: Sequence[Rule]) -> list[str]:
    numbers = dict.fromkeys(name for rule in rules for name in RULE_COLUMNS[rule])
    return [*REQUIRED, *OPTIONAL, *numbers]


def read_rows(path: Path, rules: Sequence[Rule]) -> pa.Table:
    """Only the columns that `rules` need: the prompts' text is most of the file."""
    try:
        with pq.ParquetFile(path, read_dictionary=LABELS) as file:
            names = [name for name in columns_for(rules) if name in file.schema_arrow.names]
            return file.read(names, use_threads=False)
    except (OSError, KeyError, pa.ArrowInvalid) as error:
        raise InputError(f"{path} is not a readouts file ({error}); make the run again") from None


def _labels(rows: pa.Table, name: str) -> tuple[Array, Array]:
    """The distinct labels of a column, and each row's position among them. Null is ""."""
    column = rows[name] if pa.types.is_dictionary(rows[name].type) else rows[name].cast(pa.string())
    encoded = column.dictionary_encode().combine_chunks()
    labels = np.array([*encoded.dictionary.to_pylist(), ""], dtype=str)
    return labels, encoded.indices.cast(pa.int64()).fill_null(len(labels) - 1).to_numpy()


def _numbers(rows: pa.Table, name: str, default: float = np.nan) -> Array:
    if name not in rows.column_names:
        return np.full(len(rows), default)
    return rows[name].cast(pa.float64()).to_numpy()


def _masses(rows: pa.Table, chosen: Array, name: str) -> Array:
    """A column of probabilities, or of lists of ten, on the `chosen` rows."""
    lists = name.endswith("digits")
    if not chosen.any():
        return np.empty((0, 10) if lists else 0)
    require(
        name in rows.column_names or name in (*WHOLE_NUMBERS, "stated_mass"),
        f"the column {name} is missing",
    )
    if lists:
        column = rows[name].filter(chosen)
        ten = not column.null_count and (pc.list_value_length(column).to_numpy() == 10).all()
        require(ten, f"{name} must hold ten masses on every confidence row")
        masses = pc.list_flatten(column).to_numpy().astype(float, copy=False).reshape(-1, 10)
    else:
        masses = _numbers(rows, name)[chosen]
    inside = not (masses < 0).any() and not (masses > 1.001).any()
    require(inside, f"{name} must hold probabilities from 0 to 1, not logits or percentages")
    return masses


def _grid(values: Sequence[Array], index: Sequence[Array], shape: Sequence[int]) -> Array:
    slots = np.ravel_multi_index(tuple(index), tuple(shape))
    require(
        np.bincount(slots, minlength=1).max() <= 1,
        "two rows share their item, attribute, kind, order, wording and answer; "
        "give one run at a time",
    )
    grid = np.full((len(values), np.prod(shape)), np.nan)
    for layer, column in zip(grid, values, strict=True):
        layer[slots] = column
    return grid.reshape(len(values), *shape)


def lay_out(rows: pa.Table, rules: Sequence[Rule]) -> Prompts:
    """Check one run's prompt rows and arrange them, with c under each of `rules`."""
    missing = [name for name in REQUIRED if name not in rows.column_names]
    require(not missing, f"these columns are missing: {', '.join(missing)}")
    require(len(rows), "there are no prompt rows")
    (items, item), (attributes, attribute), (kinds, kind), (answers, answer) = (
        _labels(rows, name) for name in LABELS
    )
    order, wording = _numbers(rows, "order"), _numbers(rows, "wording")
    require(((order == 0) | (order == 1)).all(), "order must be 0 or 1")
    require(((wording >= 0) & (wording < 100)).all(), "wording must be from 0 to 99")
    order, wording = order.astype(int), wording.astype(int)
    _, first, unit = np.unique(
        item * len(attributes) + attribute, return_index=True, return_inverse=True
    )
    units, wordings = len(first), wording.max() + 1
    sampled = bool(np.char.startswith(kinds, "sampled-")[kind].any())

    def of_kind(name: str) -> Array:
        return (kinds == "sampled-" * sampled + name)[kind]

    def letters(name: str) -> Array:
        chosen = of_kind(name)
        masses = [_masses(rows, chosen, "p_a"), _masses(rows, chosen, "p_b")]
        shape = (2, wording[chosen].max(initial=0) + 1, units)
        return _grid(masses, (order[chosen], wording[chosen], unit[chosen]), shape)

    about = {"item": items[item[first]], "attribute": attributes[attribute[first]]}
    about["relevant"] = _numbers(rows, "relevant", default=1)[first] == 1
    about |= {name: _numbers(rows, name)[first] for name in ABOUT}
    samples, unparsed = (np.nan_to_num(_numbers(rows, name)) for name in ("samples", "unparsed"))
    about |= {"samples": np.bincount(unit, samples), "unparsed": np.bincount(unit, unparsed)}
    about["on_scale"] = np.bincount(unit, ~np.isnan(_numbers(rows, "stated_mass"))).clip(max=1)

    chosen = of_kind("confidence")
    require(np.isin(answers, ["A", "B"])[answer[chosen]].all(), "answer must be A or B")
    index = (order[chosen], (answers == "B")[answer[chosen]].astype(int), wording[chosen])
    asked = np.zeros((2, 2, units), dtype=bool)
    asked[index[0], index[1], unit[chosen]] = True
    column = cache(partial(_masses, rows, chosen))
    confidences = {}
    for rule in rules:
        c_and_mass = (
            (column("stated"), 1 - divide(unparsed[chosen], samples[chosen]))
            if sampled
            else confidence(column, rule)
        )
        confidences[rule] = _grid(c_and_mass, (*index, unit[chosen]), (2, 2, wordings, units))
    return Prompts(
        about,
        letters("letter"),
        letters("letter-redrawn"),
        letters("completion"),
        asked,
        confidences,
    )
