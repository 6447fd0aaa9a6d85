# `snakemake --profile slurm all`. Account, partitions and GPUs go under `cluster:` in config.yaml.
executor: slurm
jobs: 200 # the most jobs queued or running at once
local-cores: 2 # for the small steps that stay on the head node
retries: 2 # each with more time and memory, resuming from its checkpoint
latency-wait: 60
slurm-requeue: true
slurm-status-command: squeue # works on clusters without accounting too
