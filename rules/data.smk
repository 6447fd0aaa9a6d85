# Datasets. These rules run on the head node, which has the network that some of them need.

ITEMS = OUT.data("{dataset}", "items.parquet")
BIOGRAPHIES = OUT.data("{dataset}", "biographies.parquet")
PASSAGES = OUT.passages("{dataset}", "{source}")
TRAINING_SET = OUT.training_set("{dataset}", "{source}")


ruleorder: questions > entities


rule entities:
    """Fictional people, their targets and the questions about them (B.3.1)."""
    input:
        unpack(JOBS.inputs(ITEMS)),
    output:
        [OUT.data("{dataset}", file) for file in ENTITY_FILES],
    log:
        OUT.log("data/{dataset}/entities"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        servers=1,
    shell:
        STEP


rule questions:
    """A question set, or the user's own, as two-option items (B.2)."""
    input:
        unpack(JOBS.inputs(ITEMS)),
    output:
        [OUT.data("{dataset}", file) for file in QUESTION_FILES],
    log:
        OUT.log("data/{dataset}/questions"),
    wildcard_constraints:
        dataset=JOBS.question_sets,
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule biographies:
    """Two paired biographies and a null one per entity (B.3.2)."""
    input:
        unpack(JOBS.inputs(BIOGRAPHIES)),
    output:
        BIOGRAPHIES,
    log:
        OUT.log("data/{dataset}/biographies"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        servers=1,
    shell:
        STEP


rule passages:
    """Passages of one kind, written, filtered and topped up (B.3.3)."""
    input:
        unpack(JOBS.inputs(PASSAGES)),
    output:
        [OUT.passages("{dataset}", "{source}", file) for file in PASSAGE_FILES],
    log:
        OUT.log("data/{dataset}/passages/{source}"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        servers=1,
    shell:
        STEP


rule training_set:
    """One source, with exact frequencies, split into training and validation."""
    input:
        unpack(JOBS.inputs(TRAINING_SET)),
    output:
        TRAINING_SET,
    log:
        OUT.log("data/{dataset}/sets/{source}"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP
