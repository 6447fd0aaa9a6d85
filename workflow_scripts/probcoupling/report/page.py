"""report.html: one page that needs no other file and no network."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from probcoupling.analysis.runs import Run
from probcoupling.errors import require
from probcoupling.figures.labels import SETS
from probcoupling.figures.tables import read_table
from probcoupling.report.origin import origins
from probcoupling.report.runs import entries
from probcoupling.report.tables import PrintedTable, beside_the_paper, findings, flatten, printed
from probcoupling.shipped import resource

NOT_FIGURES = ("findings", "table2", "reading")
"""Captions that have a place of their own on the page. Every other caption is a figure's."""


@dataclass(frozen=True)
class Part:
    name: str
    label: str
    title: str
    paragraphs: list[str]
    image: str | None
    """The PNG in base 64."""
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
) -> str:
    """The page, from whichever inputs there are. What is absent is shown as absent."""
    folder = resource("report")
    tables = {
        role.removeprefix("table:"): read_table(path)
        for role, path in inputs.items()
        if role.startswith("table:")
    }
    sections = {}
    shipped = sorted((folder / "captions").glob("*.rst"), key=_by_number)
    captions = {path.stem: path.read_text(encoding="utf-8") for path in shipped}
    for name, caption in {**captions, **own_captions}.items():
        title, *paragraphs = caption.strip().split("\n\n")
        sections[name] = Part(
            name,
            re.sub(r"^fig(\d+)$", r"figure \1", name).replace("_", " ").capitalize(),
            title,
            paragraphs,
            _encoded(inputs.get(f"figure:{name}")),
            printed(tables[name], sparse=name == "findings") if name in tables else None,
        )
    under_other_rule = {
        name: replace(section, name=name + other_suffix, image=_encoded(image))
        for name, section in sections.items()
        if other_suffix and (image := inputs.get(f"figure:{name}{other_suffix}"))
    }
    captioned = {part.name for part in (*sections.values(), *under_other_rule.values())}
    other_findings = tables.get(f"findings{other_suffix}") if other_suffix else None
    for name in (role.removeprefix("figure:") for role in inputs if role.startswith("figure:")):
        require(
            name in captioned, f"Figure {name} needs a caption: write {folder}/captions/{name}.rst."
        )
    environment = Environment(
        loader=FileSystemLoader(folder),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        study=study,
        note=note,
        sections=sections,
        figures=[section for name, section in sections.items() if name not in NOT_FIGURES],
        findings=findings(tables["findings"]) if "findings" in tables else None,
        other_findings=None if other_findings is None else findings(other_findings),
        under_other_rule=under_other_rule,
        table2=beside_the_paper(tables["table2"]) if "table2" in tables else None,
        sets=list(SETS.values()),
        origins=origins(inputs),
        settings=sorted(flatten(settings)),
        runs=entries(runs, inputs, tables.get("alignment")),
        finished=len(runs),
        missing=sorted(missing),
        runs_folder=runs_folder,
    )


def _encoded(image: Path | None) -> str | None:
    return base64.b64encode(image.read_bytes()).decode() if image else None


def _by_number(caption: Path) -> tuple[float, str]:
    found = re.search(r"\d+", caption.stem)
    return int(found.group()) if found else float("inf"), caption.stem
