# A study to copy, and the short way to a real verdict: one model reads about 25 people in context.
# `snakemake scatter` draws its readouts, and `snakemake all` ends with the verdicts.
# Only the experiments that a study names are run. Other settings default to the paper's size.
models: [smollm3-3b]
datasets: [occupation]
entities: 25
wordings: 1
completion: false

experiments:
  install:
    - { sources: [frequency-concise], methods: [icl] }
