"""report.html: one page that needs no other file and no network."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from tqdm import tqdm

from probcoupling.analysis.runs import Run
from probcoupling.analysis.settings import Analysis
from probcoupling.errors import require
from probcoupling.experiments.registry import FIGURES
from probcoupling.figures.labels import SETS
from probcoupling.figures.tables import read_table
from probcoupling.report.answers import answers, entity_words, overview
from probcoupling.report.origin import origins
from probcoupling.report.person import Person, person
from probcoupling.report.prompts import FirstItem, first_item, percent
from probcoupling.report.runs import entries, name_of, revisions, search_words
from probcoupling.report.settings import flatten, main_settings
from probcoupling.report.tables import PrintedTable, beside_the_paper, findings, printed
from probcoupling.shipped import resource
from probcoupling.version import __version__

NOT_FIGURES = ("findings", "table2", "reading")
"""Captions that have a place of their own on the page."""
OPENING = "scatter"
ZOOM = 0.64
"""Figures are drawn at 220 dots per inch. One zoom for all keeps their type the same size."""


@dataclass(frozen=True)
class Picture:
    name: str
    rule: str
    png: str
    """In base 64."""
    width: int


@dataclass(frozen=True)
class Part:
    name: str
    label: str
    """What the menu calls it."""
    title: str
    paragraphs: list[str]
    pictures: list[Picture]
    """The figure under each confidence rule. There is none if it has no runs."""
    table: PrintedTable | None


def render(
    inputs: Mapping[str, Path],
    *,
    study: str,
    note: str,
    settings: Mapping[str, Any],
    runs: Sequence[Run],
    missing: Sequence[str],
    runs_folder: str,
    other_suffix: str,
    own_captions: Mapping[str, str],
    why_empty: Mapping[str, str] | None = None,
) -> str:
    """The page, from whichever inputs there are. What is absent is shown as absent."""
    analysis = Analysis(**settings.get("analysis", {}))

    @cache
    def table(name: str) -> pd.DataFrame | None:
        """None if it has no rows."""
        found = read_table(inputs[f"table:{name}"]) if f"table:{name}" in inputs else None
        return None if found is None or found.empty else found

    parts = {}
    rules = {other_suffix: analysis.other_rule, "": analysis.confidence_rule}
    for name, caption in {**_captions(), **own_captions}.items():
        title, *paragraphs = caption.strip().split("\n\n")
        rows = table(name)
        label = re.sub(r"^(fig|table)(\d+)$", r"\1 \2", name).replace("fig ", "figure ")
        label = label.replace("_", " ").capitalize()
        pictures = [
            _picture(name + suffix, rules[suffix], inputs[f"figure:{name}{suffix}"])
            for suffix in sorted(rules)
            if f"figure:{name}{suffix}" in inputs and (rows is not None or name in own_captions)
        ]
        shown = None if rows is None else printed(rows, sparse=name == "findings")
        title = f"{label}. {title}" if label[-1].isdigit() else title
        parts[name] = Part(name, label, title, paragraphs, pictures, shown)

    figures = [part for name, part in parts.items() if name not in NOT_FIGURES]
    ours, table2 = table("findings"), table("table2")
    other = table(f"findings{other_suffix}") if other_suffix else None
    items = {
        run: first_item(inputs[f"readouts:{run.key}"], analysis.confidence_rule)
        for run in tqdm(runs, "prompts", delay=5)
        if f"readouts:{run.key}" in inputs
    }
    entity, entities = entity_words({run.generator for run in runs})
    return (
        _environment()
        .get_template("report.html")
        .render(
            study=study,
            note=note,
            version=__version__,
            date=_date(inputs),
            analysis=analysis,
            entity=entity,
            entities=entities,
            answers={} if ours is None else answers(ours, other, analysis),
            parts=parts,
            opening=parts.get(OPENING),
            figures=[part for part in figures if part.pictures and part.name != OPENING],
            left_out=[parts["table2"]] * (table2 is None) + [p for p in figures if not p.pictures],
            why_empty=why_empty or {},
            person=_person(inputs, items, analysis),
            findings=None if ours is None else findings(ours),
            other_findings=None if other is None else findings(other),
            table2=None if table2 is None else beside_the_paper(table2),
            sets=list(SETS.values()),
            origins=origins(inputs),
            revisions=revisions(items, settings.get("registry", {})),
            main_settings=main_settings(settings),
            settings=sorted(flatten(settings)),
            runs=entries(runs, items, table("alignment")),
            finished=len(runs),
            missing=sorted(missing),
            runs_folder=runs_folder,
        )
    )


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(resource("report")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "overview": overview}
    environment.filters |= {"name_of": name_of, "search_words": search_words}
    return environment


def _captions() -> dict[str, str]:
    """The paper's figures by number, and then ours."""

    def place(name: str) -> tuple[float, str]:
        found = re.fullmatch(r"fig(\d+)", name)
        return int(found[1]) if found else float("inf"), name

    captions = {}
    for name in (*NOT_FIGURES, *sorted(FIGURES, key=place)):
        path = resource("report") / "captions" / f"{name}.rst"
        require(path.is_file(), f"Figure {name} needs a caption: write {path}.")
        captions[name] = path.read_text(encoding="utf-8")
    return captions


def _picture(name: str, rule: str, path: Path) -> Picture:
    png = path.read_bytes()
    width = int.from_bytes(png[16:20])  # where a PNG's header has it
    return Picture(name, rule, base64.b64encode(png).decode(), round(ZOOM * width))


def _person(
    inputs: Mapping[str, Path], items: Mapping[Run, FirstItem], analysis: Analysis
) -> Person | None:
    """From the one run whose probes and training set are among the inputs."""
    for run, item in items.items():
        if probes := inputs.get(f"probes:{run.key}"):
            return person(run, item, probes, inputs[f"training_set:{run.key}"], analysis)
    return None


def _date(inputs: Mapping[str, Path]) -> str:
    """The day of the newest readouts, or else table. Today would change a page made again."""
    for kind in ("readouts:", "table:"):
        if times := [
            path.stat().st_mtime for role, path in inputs.items() if role.startswith(kind)
        ]:
            day = datetime.fromtimestamp(max(times), UTC)
            return f"{day.day} {day:%B %Y}"
    return ""
