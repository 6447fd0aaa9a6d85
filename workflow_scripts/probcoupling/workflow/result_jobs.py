"""Jobs that turn runs into tables, figures and the report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from probcoupling.analysis.runs import Run
from probcoupling.experiments.runs import FRAMING_SEEDS, PlannedRun
from probcoupling.settings.study import Model, Settings, Site
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.data_jobs import corpora
from probcoupling.workflow.job import Job
from probcoupling.workflow.layout import Layout


@dataclass(frozen=True)
class Selection:
    """Which runs a figure shows."""

    experiment: str
    base_models: bool = True
    fft: bool = True

    def __contains__(self, planned: PlannedRun) -> bool:
        return (
            self.experiment in planned.experiments
            and (self.base_models or planned.run.chat)
            and (self.fft or planned.run.method != "fft")
        )


RUN_FIGURES = {
    "fig2": Selection("questions"),
    "fig3": Selection("install", base_models=False, fft=False),
    "fig4": Selection("mixtures", fft=False),
    "fig5": Selection("install", base_models=False, fft=False),
    "fig6": Selection("leakage", base_models=False, fft=False),
    "fig8": Selection("install"),
    "fig9": Selection("mixtures"),
    "fig10": Selection("mixtures"),
    "fig11": Selection("install", base_models=False),
    "fig12": Selection("leakage"),
    "fig13": Selection("framing"),
}
FIGURES = (*RUN_FIGURES, "fig7", "sensitivity")
MAIN_TEXT = ("fig2", "fig3", "fig4", "fig5", "fig6", "table2")
SUMMARY_TABLES = ("alignment", "findings", "sensitivity")

NOT_REPORTED = {*Site.model_fields, "frozen_corpus", "keep_runs"} - {"precision"}
"""Settings that say where things are, not what was computed."""


def scale_note(settings: Settings) -> str:
    """Empty if the study is at least as large as the paper's in every way."""
    paper = Settings()
    sizes: list[Callable[[Settings], float]] = [
        lambda s: s.entities,
        lambda s: s.wordings,
        lambda s: s.corpus.passages,
        lambda s: len(FRAMING_SEEDS if s.seeds is None else s.seeds),
        lambda s: len(s.datasets),
        lambda s: len(set(s.models) & set(paper.models)),
        lambda s: min(s.lora.epochs, s.fft.epochs),
        lambda s: s.experiments == paper.experiments and s.scratch == paper.scratch,
        lambda s: s.questions_per_set is None,
        lambda s: len(set(s.question_sets) & set(paper.question_sets)),
        lambda s: s.context_passages,
        lambda s: s.fft_size_limit,
    ]
    full = all(size(settings) >= size(paper) for size in sizes)
    return "" if full else f"Study {settings.study}: not the paper's scale."


def result_jobs(
    settings: Settings,
    runs: Sequence[PlannedRun],
    layout: Layout,
    *,
    into: Layout,
    exists: Callable[[str], bool] = lambda _: True,
) -> Iterator[Job]:
    """Jobs that write `into`, each after its inputs, from the outputs that `exists` admits."""
    ready = [planned for planned in runs if exists(layout.run(planned.run.key))]
    missing = sorted({p.run.key for p in runs} - {p.run.key for p in ready})
    note = scale_note(settings)

    def analysis_job(step: str, output: str, chosen: list[Run], **own: str) -> Job:
        return Job(
            step=step,
            output=output,
            settings={**own, "runs": chosen, "analysis": settings.analysis},
            inputs=_readouts(layout, chosen),
            experiment="results",
            cost=Cost(seconds=0.5 * len(chosen), memory_gb=4 if len(chosen) > 100 else 1),
        )

    for name, selection in RUN_FIGURES.items():
        chosen = [planned.run for planned in ready if planned in selection]
        yield analysis_job("table", into.table(name), chosen, name=name)
    everything = [planned.run for planned in ready]
    yield analysis_job("summary", into.table("items", "parquet"), everything)

    for name, cells in settings.scratch.cells().items():
        keys = ["/".join(map(str, cell)) for cell in cells]
        inputs = {f"cell:{key}": layout.cell(key) for key in keys if exists(layout.cell(key))}
        if name == "fig7":
            missing += [f"synthetic/{key}" for key in keys if f"cell:{key}" not in inputs]
        yield Job(
            step="scratch_table",
            output=into.table(name),
            settings={"name": name},
            inputs=inputs,
            experiment="results",
        )

    if missing:
        note = f"Partial: {len(missing)} of the study's runs are not finished. {note}".strip()
    for name in FIGURES:
        yield Job(
            step="figure",
            output=into.figure(name),
            settings={"name": name, "note": note},
            inputs={"table": into.table(name)},
            experiment="results",
        )
    yield Job(
        step="report",
        output=into.report,
        settings={
            "study": settings.study,
            "note": note,
            "settings": _reported(settings, everything),
            "runs": everything,
            "missing": missing,
            "runs_folder": "runs" if into == layout else "../runs",
        },
        inputs={
            **{f"figure:{name}": into.figure(name) for name in FIGURES},
            **{f"table:{name}": into.table(name) for name in (*FIGURES, *SUMMARY_TABLES, "table2")},
            **_readouts(layout, everything),
            **_origins(layout, everything),
        },
        experiment="results",
    )


def _readouts(layout: Layout, runs: Sequence[Run]) -> dict[str, str]:
    return {f"readouts:{run.key}": layout.run(run.key) for run in runs}


def _origins(layout: Layout, runs: Sequence[Run]) -> dict[str, str]:
    origins = {}
    for name in sorted({run.dataset for run in runs}):
        own = [run for run in runs if run.dataset == name]
        if own[0].generator == "questions":
            origins[f"questions:{name}"] = layout.data(name, "summary.json")
            continue
        origins[f"names:{name}"] = layout.data(name, "names.json")
        for source in corpora({run.source for run in own} - {"none"}):
            origins[f"summary:{name}/{source}"] = layout.passages(name, source, "summary.json")
            origins[f"passages:{name}/{source}"] = layout.passages(name, source)
    return origins


def _reported(settings: Settings, runs: Sequence[Run]) -> dict[str, object]:
    """The settings that shaped these runs, without addresses: a report is made to be passed on."""
    used = {run.model: settings.registry[run.model] for run in runs}
    shown = settings.model_dump(mode="json", exclude=NOT_REPORTED)
    shown["names"] = settings.names.method
    for key in ("datasets", "questions"):
        shown[key] = [Path(entry).name for entry in shown[key]]
    if settings.frozen_corpus:
        shown |= dict.fromkeys(["generator", "generation", "names"], "as in the frozen corpus")
    elif settings.generator == "llm":
        shown["generator_model"] = settings.endpoint.model
    shown["registry"] = {slug: _model_name(model) for slug, model in used.items()}
    return shown


def _model_name(model: Model) -> str:
    """A hub id whole, and of a folder only its end."""
    return model.endpoint.model if model.endpoint else "/".join(Path(str(model.id)).parts[-2:])
