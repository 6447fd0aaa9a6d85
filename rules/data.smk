# Datasets. These rules run on the head node, which has the network that some of them need.

ITEMS = OUT.data("{dataset}", "items.parquet")
PROBES = OUT.data("{dataset}", "probes.parquet")
BIOGRAPHIES = OUT.data("{dataset}", "biographies.parquet")
PASSAGES = OUT.passages("{dataset}", "{source}")
TRAINING_SET = OUT.training_set("{dataset}", "{source}")


ruleorder: questions > entities


rule entities:
    """Fictional people, their targets and the questions about them (B.3.1)."""
    input:
        spec=JOBS.spec(ITEMS),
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
        spec=JOBS.spec(ITEMS),
    output:
        [OUT.data("{dataset}", file) for file in QUESTION_FILES],
    log:
        OUT.log("data/{dataset}/questions"),
    wildcard_constraints:
        dataset=any_of(JOBS.question_sets),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule biographies:
    """Two paired biographies and a null one per entity (B.3.2)."""
    input:
        entities=ITEMS,
        spec=JOBS.spec(BIOGRAPHIES),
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
        entities=JOBS.needed(ITEMS, by=PASSAGES),  # unless the corpus is frozen
        biographies=JOBS.needed(BIOGRAPHIES, by=PASSAGES),  # for detailed passages
        spec=JOBS.spec(PASSAGES),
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
        entities=ITEMS,
        passages=JOBS.needed(PASSAGES, by=TRAINING_SET),  # a mixture takes two kinds
        spec=JOBS.spec(TRAINING_SET),
    output:
        TRAINING_SET,
    log:
        OUT.log("data/{dataset}/sets/{source}"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP
