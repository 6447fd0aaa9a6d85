# Tables, figures and the report.

TABLE = OUT.table("{name}")
NUDGE_TABLE = OUT.table("nudge")
SUMMARY = OUT.table("items", "parquet")
FIGURE = OUT.figure("{name}")
REPORT = OUT.report


rule table:
    """The numbers behind one figure, from just its runs."""
    input:
        readouts=JOBS.needed(READOUTS, by=TABLE),
        spec=JOBS.spec(TABLE),
    output:
        TABLE,
        [OUT.table("{name}" + suffix) for suffix in JOBS.other_rules],
    log:
        OUT.log("tables/{name}"),
    wildcard_constraints:
        name=any_of(JOBS.tables),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule scratch_table:
    """The numbers of the transformers that are trained from scratch."""
    input:
        scratch_readouts=JOBS.needed(SCRATCH_READOUTS, by=TABLE),
        spec=JOBS.spec(TABLE),
    output:
        TABLE,
    log:
        OUT.log("tables/{name}"),
    wildcard_constraints:
        name="fig7|table2",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule nudge_table:
    """The nudge's numbers, by span and layer."""
    input:
        nudges=JOBS.needed(NUDGES, by=NUDGE_TABLE),
        spec=JOBS.spec(NUDGE_TABLE),
    output:
        NUDGE_TABLE,
    log:
        OUT.log("tables/nudge"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule summary:
    """The tables over all runs."""
    input:
        readouts=JOBS.needed(READOUTS, by=SUMMARY),
        nudges=JOBS.needed(NUDGES, by=SUMMARY),
        spec=JOBS.spec(SUMMARY),
    output:
        SUMMARY,
        [OUT.table(name) for name in SUMMARY_TABLES],
        [OUT.table(name + suffix) for name in SUMMARY_BY_RULE for suffix in JOBS.other_rules],
    log:
        OUT.log("tables/summary"),
    conda:
        ENVIRONMENT
    threads: JOBS.threads(SUMMARY)
    resources:
        **JOBS.resources(SUMMARY),
    shell:
        STEP


rule html_report:
    """One self-contained page."""
    input:
        figures=JOBS.needed(FIGURE, by=REPORT),
        tables=JOBS.needed(TABLE, by=REPORT),
        readouts=JOBS.needed(READOUTS, by=REPORT),
        passages=JOBS.needed(OUT.passages("{dataset}", "{source}", "{file}"), by=REPORT),
        probes=JOBS.needed(PROBES, by=REPORT),
        training_set=JOBS.needed(TRAINING_SET, by=REPORT),
        dataset_notes=JOBS.needed(OUT.data("{dataset}", "{name}.json"), by=REPORT),
        spec=JOBS.spec(REPORT),
    output:
        REPORT,
    log:
        OUT.log("report"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule table2:
    input:
        OUT.table("table2"),


# A rule, and so a target, for each figure: the paper's and the study's own.
for figure in JOBS.figures:
    caption = f"../resources/report/captions/{figure}.rst" if figure in FIGURES else None

    rule:
        name:
            figure
        input:
            table=JOBS.needed(OUT.table("{name}", "{suffix}"), by=OUT.figure(figure)),
            spec=JOBS.spec(OUT.figure(figure)),
        output:
            report(OUT.figure(figure), caption=caption),
            OUT.figure(figure, "pdf"),
        log:
            OUT.log(f"figures/{figure}"),
        localrule: True
        conda:
            ENVIRONMENT
        shell:
            STEP
