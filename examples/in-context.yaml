# The nudge on the replication page: the in-context half of `quick`, with the nudge on all 30 people.
# `snakemake scatter` draws its readouts.
models: [smollm3-3b]
datasets: [occupation]
entities: 30
wordings: 1
completion: false
corpus: { passages: 23 }

experiments:
  install:
    - { sources: [frequency-concise, asserted-concise], methods: [icl] }
  nudge:
    - { sources: [frequency-concise], methods: [icl] }
