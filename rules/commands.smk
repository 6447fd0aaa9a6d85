# Commands about the study. They have no inputs, so they also work while it is running.

for command in ("plan", "check", "partial", "prune"):

    rule:
        name:
            command
        log:
            OUT.log(command),
        localrule: True
        conda:
            ENVIRONMENT
        params:
            command=command,
        shell:
            COMMAND
