"""The loop behind every table: read one group of runs at a time, and describe it in a row.

A group is the runs that one row averages: one model, source and method, over seeds and datasets.
Runs with different values of a varied setting are never in one group.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from tqdm import tqdm

from probcoupling.analysis.chance import NullFloors
from probcoupling.analysis.estimates import (
    Estimate,
    Row,
    as_row,
    benjamini_hochberg,
    point,
    with_intervals,
)
from probcoupling.analysis.measures import CONCORDANCE, Measure, measure_group
from probcoupling.analysis.members import (
    Member,
    ReadItems,
    grouped,
    members_of,
    over_group,
)
from probcoupling.analysis.readouts import Items, mean_of_defined
from probcoupling.analysis.runs import Run, varied_labels
from probcoupling.analysis.settings import Analysis, Rule
from probcoupling.analysis.statistics import Array

GROUP_KEYS = ["model", "size", "chat", "source", "method"]
SHARED = ["datasets", "runs", "seeds", "n", "confidence_rule", "generator", "names_checked"]
SHARED += ["letter_mass", "confidence_mass", "low_mass", "samples", "unparsed"]

TESTS = ("pearson", "rank", "coupling", "seed_difference", "leakage")
CCCS = [*with_intervals(*CONCORDANCE), "null_floor"]
COUPLING = [*with_intervals("coupling_r"), "coupling_p", "coupling_q", "coupling_basis"]


@dataclass(frozen=True)
class Group:
    members: list[Member]
    analysis: Analysis
    floors: NullFloors
    items: dict[Rule, dict[Run, Items]]
    """Each run's item readouts, under the confidence rules that were read."""

    @property
    def run(self) -> Run:
        """The first run, for what all of them share."""
        return self.members[0].run

    def under(self, rule: Rule) -> "Group":
        """The same runs under another confidence rule."""
        if rule == self.analysis.confidence_rule:
            return self
        analysis = replace(self.analysis, confidence_rule=rule)
        members = members_of(self.items[rule], analysis, unrelated=bool(self.members[0].attribute))
        return replace(self, members=members, analysis=analysis)

    def on_unrelated(self) -> "Group":
        """The same runs on the unrelated attributes. It has no members if none were asked."""
        items = self.items[self.analysis.confidence_rule]
        return replace(self, members=members_of(items, self.analysis, unrelated=True))

    def alone(self, member: Member) -> "Group":
        return replace(self, members=[member])

    def measure(self, measures: Mapping[str, Measure]) -> dict[str, Estimate]:
        return measure_group(self.members, measures)

    def null_floor(self) -> dict[str, Estimate]:
        return {"null_floor": self.floors.of(self.members)}

    def mean(self, column: str, reason: str = "not asked") -> Estimate:
        means = [point(mean_of_defined(m.values[column]), reason) for m in self.members]
        return over_group(self.members, means)

    def has_low_mass(self, *columns: str) -> bool:
        """Whether any run's mean of any of `columns` is low, or missing."""
        return not all(
            mean_of_defined(member.values[column]) >= self.analysis.low_mass
            for member in self.members
            for column in columns
        )

    def count(self, present: Sequence[Array]) -> int:
        """How many distinct entities are `present` in any member."""
        pairs = zip(self.members, present, strict=True)
        datasets = grouped(pairs, lambda pair: pair[0].run.dataset)
        return sum(int(np.any([mask for _, mask in own], axis=0).sum()) for own in datasets)

    @cached_property
    def described(self) -> Row:
        """The columns `GROUP_KEYS` and `SHARED`."""
        runs = list(dict.fromkeys(member.run for member in self.members))
        replies = {
            name: int(sum(np.nansum(member.values[name]) for member in self.members))
            for name in ("samples", "unparsed")
        }
        on_scale = any(np.nansum(member.values.get("on_scale", 0)) for member in self.members)
        rule = "scale" if on_scale else self.analysis.confidence_rule
        return {
            **{key: getattr(self.run, key) for key in GROUP_KEYS},
            "varied": self.run.varied,
            "rule": self.analysis.confidence_rule,
            "datasets": ", ".join(sorted({run.dataset for run in runs})),
            "runs": len(runs),
            "seeds": len({run.seed for run in runs}),
            "n": self.count([~np.isnan(member.values["internal"]) for member in self.members]),
            "confidence_rule": "sampled" if replies["samples"] else rule,
            "generator": ", ".join(sorted({run.generator for run in runs})),
            "names_checked": all(run.names_checked for run in runs),
            "letter_mass": self.mean("letter_mass").value,
            "confidence_mass": self.mean("confidence_mass").value,
            "low_mass": self.has_low_mass("letter_mass", "confidence_mass"),
            **replies,
        }

    def row(self, estimates: Mapping[str, Estimate], **more: object) -> Row:
        return self.described | more | as_row(estimates, self.analysis.alpha)


@dataclass(frozen=True)
class RunSet:
    """The runs that a table is made from."""

    runs: Sequence[Run]
    read: ReadItems
    analysis: Analysis
    both_rules: bool = False
    """Whether each group comes again under the other confidence rule, right after itself.

    One pass then makes both versions of a table, which share their reading and their shuffles.
    """

    @property
    def rules(self) -> list[Rule]:
        return [self.analysis.confidence_rule, *[self.analysis.other_rule] * self.both_rules]

    def names(self, table: str) -> list[str]:
        """What a table is called under each of `rules`."""
        return [table, *[table + self.analysis.other_suffix] * self.both_rules]

    def versions(self, name: str, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """The rows of `table` under each of `rules`, by the table's name there."""
        if table.empty or not self.both_rules:
            return dict.fromkeys(self.names(name), table)
        parts = (table[table["rule"] == rule].drop(columns="rule") for rule in self.rules)
        return dict(zip(self.names(name), parts, strict=True))

    def groups(
        self,
        *,
        untouched: bool = False,
        unrelated: bool = False,
        by_dataset: bool = False,
        rules: Sequence[Rule] = (),
    ) -> Iterator[Group]:
        """The groups in order of model size, with only one in memory at a time.

        With `untouched`, untouched models are groups too, and not only null floors. With
        `unrelated`, the members are the unrelated attributes. `rules` are read besides the chosen
        one. Question sets never share a group with entities.
        """
        analyses = {rule: replace(self.analysis, confidence_rule=rule) for rule in self.rules}
        floors = {rule: NullFloors(self.runs, self.read, each) for rule, each in analyses.items()}
        wanted = sorted({*self.rules, *rules})
        shown = sorted(
            {run for run in self.runs if untouched or not run.untouched},
            key=lambda r: (r.size, r.model, r.source, r.method, _in_order(r.varied), astuple(r)),
        )
        groups = grouped(
            shown,
            lambda r: (
                r.model,
                r.source,
                r.method,
                r.varied,
                r.on_questions,
                r.dataset * by_dataset,
            ),
        )
        for runs in tqdm(groups, "groups of runs", delay=5, mininterval=5):
            read = {run: self.read(run, wanted) for run in runs}
            for rule, analysis in analyses.items():
                own = sorted({rule, *rules}) if analysis == self.analysis else [rule]
                items = {each: {run: read[run][each] for run in runs} for each in own}
                if members := members_of(items[rule], analysis, unrelated=unrelated):
                    yield Group(members, analysis, floors[rule], items)


def _in_order(varied: str) -> list[tuple[str, float, str]]:
    """Numbers by size, and after them other values by name."""
    labels = varied_labels(varied).items()
    return [(n, np.fmin(pd.to_numeric(v, errors="coerce"), np.inf), v) for n, v in labels]


def varied_columns(varied: Sequence[str]) -> pd.DataFrame:
    """The column `varied`, and one for each setting in it. None at all if nothing was varied."""
    settings = pd.DataFrame(map(varied_labels, varied), index=range(len(varied)))
    for name, labels in settings.items():
        with suppress(ValueError):
            settings[name] = pd.to_numeric(labels).convert_dtypes()
    return settings.assign(varied=varied) if any(varied) else settings


def with_varied_columns(table: pd.DataFrame, varied: Sequence[str]) -> pd.DataFrame:
    """`table` with each row's varied settings after its `method`, or else after its `model`."""
    new = varied_columns(varied).drop(columns=table.columns, errors="ignore")
    after = list(table).index("method" if "method" in table else "model") + 1 if new.size else 0
    return pd.concat([table.iloc[:, :after], new, table.iloc[:, after:]], axis=1)


def as_table(rows: Sequence[Row], columns: Sequence[str]) -> pd.DataFrame:
    """The rows in fixed columns. A test's `_p` is corrected over the whole table, into its `_q`.

    Rows under several confidence rules are tables of their own, which a column `rule` tells apart.
    """
    table = pd.DataFrame(rows, columns=[*columns, "undefined", "rule"])
    for test in TESTS:
        if f"{test}_q" in columns:
            table[f"{test}_q"] = table.groupby("rule")[f"{test}_p"].transform(benjamini_hochberg)
    if table["rule"].nunique() < 2:
        del table["rule"]
    return with_varied_columns(table, [row.get("varied", "") for row in rows])


def group_table(rows: Sequence[Row], columns: Sequence[str]) -> pd.DataFrame:
    """Rows of groups, with `columns` between the groups' keys and the shared columns."""
    return as_table(rows, [*GROUP_KEYS, *columns, *SHARED])
