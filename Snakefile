include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/models.smk"
include: "rules/results.smk"
include: "rules/commands.smk"


rule all:
    default_target: True
    input:
        OUT.report,
        OUT.table("items", "parquet"),
        [OUT.figure(name, "pdf") for name in JOBS.figures],
