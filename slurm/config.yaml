# `snakemake --profile slurm all`. Account, partitions and GPUs go under `cluster:` in config.yaml.
executor: slurm
jobs: 200 # the most jobs queued or running at once
local-cores: 2 # for the small steps that stay on the head node
retries: 2 # each with more time and memory, resuming from its checkpoint
latency-wait: 60
slurm-requeue: true
slurm-no-account: true # never guess one
slurm-status-command: squeue # with sacct, a cancelled job can hang the head
