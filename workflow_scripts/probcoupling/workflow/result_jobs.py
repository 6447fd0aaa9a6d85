"""Jobs that turn runs into tables, figures and the report."""

import ast
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from probcoupling.analysis.runs import Run
from probcoupling.data.passages.sources import MAIN
from probcoupling.errors import InputError, require
from probcoupling.experiments.datasets import existing_file
from probcoupling.experiments.framing import Framing
from probcoupling.experiments.grids import Figure
from probcoupling.experiments.nudge import NUDGE
from probcoupling.experiments.registry import EXPERIMENT_OF, FIGURES
from probcoupling.experiments.runs import PlannedRun, epoch_runs
from probcoupling.experiments.sweeps import LEARNING, SWEEP
from probcoupling.readouts.prompt_file import shipped_prompts
from probcoupling.settings.explain import suggest
from probcoupling.settings.study import Model, OwnFigure, Settings, Site
from probcoupling.settings.sweeps import label
from probcoupling.workflow.cost import Cost
from probcoupling.workflow.data_jobs import corpora
from probcoupling.workflow.job import Job
from probcoupling.workflow.layout import Layout

MAIN_TEXT = ("fig2", "fig3", "fig4", "fig5", "fig6", "table2")
SUMMARY_BY_RULE = ("alignment", "findings")
SUMMARY_TABLES = (*SUMMARY_BY_RULE, "sensitivity", "wordings")
TABLES = (*FIGURES, *SUMMARY_TABLES, "table2")
TAKEN_NAMES = {
    *(*TABLES, "items", "reading", "data", "settings", "runs", "note", "missing", "filter"),
    *("answers", "person", "matches"),
    *("all", "entities", "questions", "biographies", "passages", "training_set", "fetch", "train"),
    *("readout", "hosted_readout", "scratch", "table", "scratch_table", "summary", "html_report"),
    *("plan", "check", "partial", "prune", "nudge_model", "nudge_table"),
}
"""A figure's name is also a target and a part of the report, so these cannot name a new one."""
PLOTS = Path(__file__).parents[1] / "figures"

NOT_REPORTED = {*Site.model_fields, "frozen_corpus", "study_file", "as_written", "tokenizer"} - {
    "precision"
}
"""Settings that say where things are, not what was computed."""


def scale_note(settings: Settings) -> str:
    """Empty if the study is at least as large as the paper's in every way."""
    paper = Settings()
    sizes: list[Callable[[Settings], float]] = [
        lambda s: s.entities,
        lambda s: s.wordings or shipped_prompts().wordings,
        lambda s: s.corpus.passages,
        lambda s: len(s.seeds or Framing.usual_seeds),
        lambda s: len(s.datasets),
        lambda s: len(set(s.models) & set(paper.models)),
        lambda s: min(s.lora.epochs, s.fft.epochs),
        lambda s: s.experiments.model_copy(update={"nudge": []}) == paper.experiments,
        lambda s: s.scratch == paper.scratch,
        lambda s: s.questions_per_set is None,
        lambda s: len(set(s.question_sets) & set(paper.question_sets)),
        lambda s: s.context_passages,
        lambda s: s.fft_size_limit,
    ]
    full = all(size(settings) >= size(paper) for size in sizes)
    return "" if full else f"Study {settings.study}: not the paper's scale."


def figure_names(settings: Settings) -> list[str]:
    again = [target for target, name in _under_other_rule(settings).items() if name in FIGURES]
    return [*FIGURES, *again, *settings.figures]


def _under_other_rule(settings: Settings) -> dict[str, str]:
    """The tables that are made again under the other confidence rule, by their names there."""
    names = [*(name for name, figure in FIGURES.items() if figure.table), *SUMMARY_BY_RULE]
    return {name + settings.analysis.other_suffix: name for name in names if settings.both_rules}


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
    epochs = [each.run for planned in runs for each in epoch_runs(planned)]
    wanted = [*(planned.run for planned in runs), *epochs]
    missing = sorted(run.key for run in wanted if not exists(layout.run(run.key)))
    nudged = [p.run for p in ready if p.nudge and exists(layout.nudge(p.run.key))]
    nudges = {f"nudge:{run.key}": layout.nudge(run.key) for run in nudged}
    missing += [f"{p.run.key} (nudge)" for p in runs if p.nudge and p.run not in nudged]
    note = scale_note(settings)

    suffix, everything = settings.analysis.other_suffix, [planned.run for planned in ready]
    again = _under_other_rule(settings)

    def analysis_job(step: str, output: str, chosen: list[Run], **own: object) -> Job:
        return Job(
            step=step,
            output=output,
            settings={
                "runs": chosen,
                "analysis": settings.analysis,
                "both_rules": settings.both_rules,
                **own,
            },
            inputs=_readouts(layout, chosen),
            experiment="results",
            cost=Cost(seconds=0.5 * len(chosen), memory_gb=4 if len(chosen) > 100 else 1),
        )

    shown = {
        figure.name: [p.run for p in ready if experiment in p.experiments and figure.shows(p.run)]
        for figure, experiment in EXPERIMENT_OF.items()
    }
    shown[SWEEP.name] = [r for r in everything if r.varied and (r.on_questions or not r.untouched)]
    curves = [run for run in epochs if exists(layout.run(run.key))]
    shown[LEARNING.name] = curves + [r for r in everything if any(map(r.is_baseline_of, curves))]
    why_empty = {name: _what_it_shows(FIGURES[name]) for name in shown if not shown[name]}
    for name, chosen in shown.items():
        yield analysis_job("table", into.table(name), chosen, name=name)
    yield Job(
        step="nudge_table",
        output=into.table(NUDGE.name),
        settings={"runs": nudged, "analysis": settings.analysis},
        inputs=nudges,
        experiment="results",
    )
    why_empty |= {} if nudged else {NUDGE.name: "It shows the runs of `experiments.nudge`."}
    summary = analysis_job("summary", into.table("items", "parquet"), everything)
    yield replace(summary, inputs={**summary.inputs, **nudges})

    for name, cells in settings.scratch.cells().items():
        keys = ["/".join(map(str, cell)) for cell in cells]
        inputs = {f"cell:{key}": layout.scratch(key) for key in keys if exists(layout.scratch(key))}
        if not inputs:
            why_empty[name] = "It shows the runs of `scratch`."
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
    # Experiments name their plots and do not import them, so the plots count as files.
    plots = {f"code:{path.stem}": path for path in sorted(PLOTS.glob("[!._]*.py"))}
    for target in figure_names(settings):
        name, table, files = again.get(target, target), into.table(target), dict(plots)
        if name in settings.figures:
            table = _own_table(name, settings.figures[name], into, again)
            files["draw"] = existing_file(f"figures.{name}.file", settings.figures[name].file)
        yield Job(
            step="figure",
            output=into.figure(target),
            settings={
                "name": name,
                "suffix": target.removeprefix(name),
                "note": f"{why_empty.get(name, '')} {note}".strip(),
            },
            inputs={"table": table},
            files=files,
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
            "other_suffix": suffix,
            "captions": {name: _caption(name, own) for name, own in settings.figures.items()},
            "why_empty": why_empty,
            "runs_folder": "runs" if into == layout else "../runs",
        },
        inputs={
            **{f"figure:{name}": into.figure(name) for name in figure_names(settings)},
            **{f"table:{name}": into.table(name) for name in (*TABLES, *again)},
            **_readouts(layout, everything),
            **_origins(layout, ready),
            **_one_person(layout, ready),
        },
        experiment="results",
    )


def _what_it_shows(figure: Figure) -> str:
    if setting := {SWEEP: "vary", LEARNING: "read_every_epoch"}.get(figure):
        return f"It shows the runs that `{setting}` makes."
    limits = ["base models"] * (not figure.base_models) + ["full fine-tuning"] * (not figure.fft)
    without = f", without {' or '.join(limits)}" if limits else ""
    return f"It shows the runs of `experiments.{EXPERIMENT_OF[figure]}`{without}."


def _own_table(name: str, figure: OwnFigure, into: Layout, again: Collection[str]) -> str:
    require(
        name not in {*TAKEN_NAMES, *again}, f"`figures.{name}`: that name is taken. Choose another."
    )
    known = [*TABLES, *again, "items"]
    require(
        figure.table in known,
        f"`figures.{name}.table`: there is no table '{figure.table}'. "
        f"{suggest(figure.table, known)}",
    )
    return into.table(figure.table, "parquet" if figure.table == "items" else "csv")


def _caption(name: str, figure: OwnFigure) -> str:
    """The docstring of a user's figure, read without running the file."""
    path = Path(figure.file)
    try:
        return ast.get_docstring(ast.parse(path.read_bytes(), path)) or name
    except (SyntaxError, ValueError) as error:
        raise InputError(f"`figures.{name}.file`: {path} is not valid Python: {error}") from None


def _readouts(layout: Layout, runs: Sequence[Run]) -> dict[str, str]:
    return {f"readouts:{run.key}": layout.run(run.key) for run in runs}


def _origins(layout: Layout, runs: Sequence[PlannedRun]) -> dict[str, str]:
    """Where `vary` makes several versions of a dataset, the report describes the first."""
    origins = {}
    for planned in reversed(runs):
        name, data = planned.run.dataset, layout.under(planned.data)
        if planned.run.on_questions:
            origins[f"questions:{name}"] = data.data(name, "summary.json")
            continue
        origins[f"names:{name}"] = data.data(name, "names.json")
        for source in corpora({planned.run.source} - {"none"}):
            origins[f"summary:{name}/{source}"] = data.passages(name, source, "summary.json")
            origins[f"passages:{name}/{source}"] = data.passages(name, source)
            origins[f"probes:{name}/{source}"] = data.data(name, "probes.parquet")
    return dict(sorted(origins.items()))


def _one_person(layout: Layout, runs: Sequence[PlannedRun]) -> dict[str, str]:
    """The data of the run that is easiest to follow: short frequencies in context, if any."""
    taught = [planned for planned in runs if not planned.run.untouched]
    if not taught:
        return {}
    best = max(taught, key=lambda p: (p.run.method == "icl", p.run.source == MAIN[0], p.run.size))
    run, data = best.run, layout.under(best.data)
    return {
        f"probes:{run.key}": data.data(run.dataset, "probes.parquet"),
        f"training_set:{run.key}": data.training_set(run.dataset, run.source),
    }


def _reported(settings: Settings, runs: Sequence[Run]) -> dict[str, object]:
    """The settings that shaped these runs, without addresses: a report is made to be passed on."""
    used = {run.model: settings.registry[run.model] for run in runs}
    shown = settings.model_dump(mode="json", exclude=NOT_REPORTED)
    shown["names"] = settings.names.method
    shown["prompts"] = settings.prompts and Path(settings.prompts).name
    shown["vary"] = {name: list(map(label, values)) for name, values in settings.vary.items()}
    shown["datasets"] = [Path(entry).name for entry in settings.datasets]
    shown["questions"] = [q.path if q.on_hub else Path(q.path).name for q in settings.questions]
    generators = {run.generator for run in runs if not run.on_questions}
    if "user" in generators:
        shown |= {"generator": sorted(generators), "levels": "as in each dataset"}
    if settings.frozen_corpus:
        kept = ["generator", "generation", "names", "levels"]
        shown |= dict.fromkeys(kept, "as in the frozen corpus")
    elif settings.generator == "llm":
        shown["generator_model"] = settings.endpoint.model
    shown["registry"] = {slug: _model_name(model) for slug, model in used.items()}
    return shown


def _model_name(model: Model) -> str:
    """A hub id whole, and of a folder only its end."""
    return model.endpoint.model if model.endpoint else "/".join(Path(str(model.id)).parts[-2:])
