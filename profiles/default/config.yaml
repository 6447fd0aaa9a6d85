# Applies to every `snakemake` command here, so it holds nothing that `--profile slurm` sets.
cores: all
keep-going: true # one failed run does not stop the others
rerun-incomplete: true
scheduler: greedy
max-checksum-file-size: 100MB # a touched input below this size reruns nothing
