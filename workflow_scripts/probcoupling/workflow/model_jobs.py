"""Jobs that fetch, train and read models, pretrained or from scratch."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from probcoupling.experiments.runs import PlannedRun
from probcoupling.models.lock import local_folders
from probcoupling.settings.study import Settings
from probcoupling.workflow.cost import (
    fetch_cost,
    nudge_cost,
    readout_cost,
    scratch_cost,
    training_cost,
)
from probcoupling.workflow.job import Job
from probcoupling.workflow.layout import Layout
from probcoupling.workflow.store.fingerprint import folder_stamp


def fetch_job(settings: Settings, layout: Layout, slug: str) -> Job:
    model = settings.registry[slug]
    tokenizer = {"tokenizer": model.tokenizer} if model.tokenizer else {}
    return Job(
        step="fetch",
        output=layout.lock(slug),
        settings={"model_id": model.id, "revision": model.revision, "chat": model.chat} | tokenizer,
        stamp=folder_stamp(local_folders(str(model.id), model.tokenizer)),
        experiment="models",
        model=slug,
        cost=fetch_cost(model),
    )


def run_jobs(layout: Layout, planned: PlannedRun) -> Iterator[Job]:
    """The one or two jobs that end in a run's `readouts.parquet`, and its nudge if it has one.

    Full weights that several jobs read are kept, so that they are trained once.
    """
    run, readout, settings = planned.run, planned.readout, planned.settings
    layout = layout.under(planned.data)
    model = settings.registry[run.model]
    precision = None if model.endpoint else settings.precision
    job = partial(Job, experiment=planned.experiments[0], model=run.model, precision=precision)
    lock = {} if model.endpoint else {"lock": layout.lock(run.model)}
    probes = {"probes": layout.data(run.dataset, "probes.parquet")}
    source = {"training_set": layout.training_set(run.dataset, run.source)}
    inputs = {**lock, **probes, **(source if run.method != "none" else {})}
    context = {
        "passages": settings.context_passages,
        "seed": run.seed,
        "independent_draw": settings.independent_draw,
    }
    wide = settings.precision == "float32"  # as `vary` may set it for this run alone
    cost = replace(readout_cost(planned), float32=wide)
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
        training |= {"every_epoch": True} if settings.read_every_epoch else {}
        shared = settings.read_every_epoch or planned.training != run.key
        kept = lora or shared or settings.keep_full_weights or planned.nudge is not None
        cost, training_only = (
            replace(each, float32=wide or model.adapter)
            for each in (cost, training_cost(planned, kept=kept))
        )
        if kept:
            step, own = "read_trained", {"epoch": planned.epoch} if planned.epoch else {}
            inputs["training"] = layout.run(planned.training, "training.json")
            yield job(
                step="train_lora" if lora else "train_full",
                output=inputs["training"],
                settings=training,
                inputs={**lock, **source},
                cost=training_only,
            )
        else:
            step, own = "train_and_read", training
            cost = cost.then(training_only)
    yield job(
        step=step,
        output=layout.run(run.key),
        settings={**own, "readout": readout.as_setting()},
        inputs=inputs,
        cost=cost,
    )
    if planned.nudge:
        own = (
            {"passages": settings.context_passages, "seed": run.seed} if run.method == "icl" else {}
        )
        # Its gradients are small differences of large ones, which bfloat16 blurs.
        rounded = settings.precision == "bfloat16"
        yield job(
            step="read_nudge",
            output=layout.nudge(run.key),
            settings={
                **own,
                "readout": planned.nudge.as_setting(),
                "rule": settings.analysis.confidence_rule,
            },
            inputs=inputs,
            precision="bfloat16" if rounded else "float32",
            experiment="nudge",
            cost=replace(nudge_cost(planned, planned.nudge), float32=cost.float32 or not rounded),
        )


def scratch_jobs(settings: Settings, layout: Layout) -> Iterator[Job]:
    scratch = settings.scratch
    for size, events, condition in scratch.cells()["fig7"]:
        yield Job(
            step="scratch",
            output=layout.scratch(f"{size}/{events}/{condition}"),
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
