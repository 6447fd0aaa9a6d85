# Everything that runs a model.

RUN = "{dataset}/{model}/{source}/{method}/{seed}"
SCRATCH_KEY = "{size}/{events}/{condition}"
LOCK = OUT.lock("{model}")
TRAINING = OUT.run(RUN, "training.json")
READOUTS = OUT.run(RUN)
NUDGES = OUT.run(RUN, "nudge.parquet")
SCRATCH_READOUTS = OUT.scratch(SCRATCH_KEY)


ruleorder: hosted_readout > readout


rule fetch:
    """Download a model and pin its revision, one at a time, so that all other jobs run offline."""
    input:
        spec=JOBS.spec(LOCK),
    output:
        LOCK,
    log:
        OUT.log("models/{model}"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        servers=1,
    shell:
        STEP


rule train:
    """LoRA, or full fine-tuning whose weights are kept (B.5). They go beside training.json."""
    input:
        lock=LOCK,
        training_set=JOBS.needed(TRAINING_SET, by=TRAINING),
        spec=JOBS.spec(TRAINING),
    output:
        TRAINING,
    log:
        OUT.log(f"runs/{RUN}/train"),
    conda:
        ENVIRONMENT
    threads: JOBS.threads(TRAINING)
    resources:
        **JOBS.resources(TRAINING),
    shell:
        STEP


rule readout:
    """One run's readouts (B.4). Full fine-tuning happens here too, unless its weights are kept."""
    input:
        lock=LOCK,
        probes=JOBS.needed(PROBES, by=READOUTS),
        training_set=JOBS.needed(TRAINING_SET, by=READOUTS),  # unless the model is untouched
        adapter=JOBS.needed(TRAINING, by=READOUTS),  # or the full weights, if they are kept
        spec=JOBS.spec(READOUTS),
    output:
        READOUTS,
    log:
        OUT.log(f"runs/{RUN}/readout"),
    conda:
        ENVIRONMENT
    threads: JOBS.threads(READOUTS)
    resources:
        **JOBS.resources(READOUTS),
    shell:
        STEP


rule hosted_readout:
    """Sampled readouts of a model behind an OpenAI-compatible server."""
    input:
        probes=JOBS.needed(PROBES, by=READOUTS),
        training_set=JOBS.needed(TRAINING_SET, by=READOUTS),  # unless the model is untouched
        spec=JOBS.spec(READOUTS),
    output:
        READOUTS,
    log:
        OUT.log(f"runs/{RUN}/readout"),
    wildcard_constraints:
        model=any_of(JOBS.hosted_models),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        servers=1,
    shell:
        STEP


rule nudge_model:
    """One run's nudge: how the gradients of its two readouts align, by layer and span."""
    input:
        lock=LOCK,
        probes=JOBS.needed(PROBES, by=NUDGES),
        training_set=JOBS.needed(TRAINING_SET, by=NUDGES),  # unless the model is untouched
        adapter=JOBS.needed(TRAINING, by=NUDGES),  # or the full weights
        spec=JOBS.spec(NUDGES),
    output:
        NUDGES,
    log:
        OUT.log(f"runs/{RUN}/nudge"),
    conda:
        ENVIRONMENT
    threads: JOBS.threads(NUDGES)
    resources:
        **JOBS.resources(NUDGES),
    shell:
        STEP


rule scratch:
    """All seeds and rates of one size, number of events and condition, from scratch (section 5)."""
    input:
        spec=JOBS.spec(SCRATCH_READOUTS),
    output:
        SCRATCH_READOUTS,
    log:
        OUT.log(f"synthetic/{SCRATCH_KEY}"),
    conda:
        ENVIRONMENT
    threads: JOBS.threads(SCRATCH_READOUTS)
    resources:
        **JOBS.resources(SCRATCH_READOUTS),
    shell:
        STEP
