# Tables, figures and the report.

TABLE = OUT.table("{name}")
SUMMARY = OUT.table("items", "parquet")


rule table:
    """The numbers behind one figure, from just its runs."""
    input:
        unpack(JOBS.inputs(TABLE)),
    output:
        TABLE,
    log:
        OUT.log("tables/{name}"),
    wildcard_constraints:
        name=any_of([*RUN_FIGURES, "fig7", "table2"]),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule summary:
    """The tables over all runs."""
    input:
        unpack(JOBS.inputs(SUMMARY)),
    output:
        SUMMARY,
        [OUT.table(name) for name in SUMMARY_TABLES],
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
        unpack(JOBS.inputs(OUT.report)),
    output:
        OUT.report,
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


for figure in FIGURES:

    rule:
        name:
            figure
        input:
            unpack(JOBS.inputs(OUT.figure(figure))),
        output:
            report(OUT.figure(figure), caption=f"../resources/report/captions/{figure}.rst"),
            OUT.figure(figure, "pdf"),
        log:
            OUT.log(f"figures/{figure}"),
        localrule: True
        conda:
            ENVIRONMENT
        shell:
            STEP
