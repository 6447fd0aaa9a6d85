# Everything that runs a model.

RUN = "{dataset}/{model}/{source}/{method}/{seed}"
CELL = "{size}/{events}/{condition}"
LOCK = OUT.lock("{model}")
TRAINING = OUT.run(RUN, "training.json")
READOUTS = OUT.run(RUN)
SCRATCH = OUT.cell(CELL)


ruleorder: hosted_readout > readout


rule fetch:
    """Download a model and pin its revision, one at a time, so that all other jobs run offline."""
    input:
        unpack(JOBS.inputs(LOCK)),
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
    """LoRA, or full fine-tuning whose weights are kept (B.5)."""
    input:
        unpack(JOBS.inputs(TRAINING)),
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
        unpack(JOBS.inputs(READOUTS)),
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
        unpack(JOBS.inputs(READOUTS)),
    output:
        READOUTS,
    log:
        OUT.log(f"runs/{RUN}/readout"),
    wildcard_constraints:
        model=JOBS.hosted_models,
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        servers=1,
    shell:
        STEP


rule scratch:
    """All seeds and rates of one from-scratch cell (section 5)."""
    input:
        unpack(JOBS.inputs(SCRATCH)),
    output:
        SCRATCH,
    log:
        OUT.log(f"synthetic/{CELL}"),
    conda:
        ENVIRONMENT
    threads: JOBS.threads(SCRATCH)
    resources:
        **JOBS.resources(SCRATCH),
    shell:
        STEP
