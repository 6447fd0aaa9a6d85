"""Jobs that fetch, train and read models, pretrained or from scratch."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from probcoupling.experiments.runs import PlannedRun
from probcoupling.settings.study import Settings
from probcoupling.workflow.cost import Cost, fetch_cost, readout_cost, scratch_cost, training_cost
from probcoupling.workflow.job import Job
from probcoupling.workflow.layout import Layout
from probcoupling.workflow.store.fingerprint import digest


def fetch_job(settings: Settings, layout: Layout, slug: str) -> Job:
    model = settings.registry[slug]
    folder = Path(str(model.id)).expanduser()
    files = sorted(path for path in folder.glob("*") if path.is_file())
    return Job(
        step="fetch",
        output=layout.lock(slug),
        settings={"model_id": model.id, "revision": model.revision, "chat": model.chat},
        stamp=digest([(path.name, path.stat().st_size, path.stat().st_mtime) for path in files]),
        experiment="models",
        model=slug,
        cost=fetch_cost(model),
    )


def run_jobs(settings: Settings, layout: Layout, planned: PlannedRun) -> Iterator[Job]:
    """The one or two jobs that end in a run's `readouts.parquet`."""
    run, readout = planned.run, planned.readout
    model = settings.registry[run.model]
    job = partial(Job, experiment=planned.experiments[0], model=run.model)
    lock = {} if model.endpoint else {"lock": layout.lock(run.model)}
    probes = {"probes": layout.data(run.dataset, "probes.parquet")}
    source = {"training_set": layout.training_set(run.dataset, run.source)}
    inputs = {**lock, **probes, **(source if run.method != "none" else {})}
    context = {
        "passages": settings.context_passages,
        "seed": run.seed,
        "independent_draw": settings.independent_draw,
    }
    cost: Cost = readout_cost(settings, planned)
    own: dict[str, Any]

    if not model.trainable:
        step = "sample_hosted" if model.endpoint else "sample_local"
        own = {**context, "sampling": settings.sampling}
        own |= {"endpoint": model.endpoint} if model.endpoint else {}
    elif run.method == "none":
        step, own = "read_untouched", {}
    elif run.method == "icl":
        step, own = "read_icl", context
    else:
        lora = run.method == "lora"
        recipe = settings.lora if lora else settings.fft
        training = {"recipe": recipe, "entities": readout.entities, "seed": run.seed}
        if lora or settings.keep_full_weights:
            step, own = "read_trained", {}
            inputs["training"] = layout.run(run.key, "training.json")
            yield job(
                step="train_lora" if lora else "train_full",
                output=inputs["training"],
                settings=training,
                inputs={**lock, **source},
                cost=training_cost(settings, planned),
            )
        else:
            step, own = "train_and_read", training
            cost = cost.then(training_cost(settings, planned))
    yield job(
        step=step,
        output=layout.run(run.key),
        settings={**own, "readout": readout},
        inputs=inputs,
        cost=cost,
    )


def scratch_cells(settings: Settings) -> dict[str, list[tuple[str, int, str]]]:
    """The size, events and condition of the cells behind `table2` and `fig7`."""
    scratch = settings.scratch
    if not scratch.seeds:
        return {"table2": [], "fig7": []}
    conditions = ["paired", "control"] if scratch.control else ["paired"]
    table = list(product([scratch.table_size], [scratch.table_events], conditions))
    grid = product(scratch.sizes, scratch.events, ["paired"])
    return {"table2": table, "fig7": sorted({*grid, *table})}


def scratch_jobs(settings: Settings, layout: Layout) -> Iterator[Job]:
    scratch = settings.scratch
    for size, events, condition in scratch_cells(settings)["fig7"]:
        yield Job(
            step="scratch",
            output=layout.cell(f"{size}/{events}/{condition}"),
            settings={
                "size": size,
                "events": events,
                "condition": condition,
                "seeds": sorted(scratch.seeds),
                "schedule": scratch.schedule,
            },
            experiment="scratch",
            cost=scratch_cost(scratch, size, events),
        )
