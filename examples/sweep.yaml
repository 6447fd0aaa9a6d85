# How many passages does a model need in context? `snakemake sweep` draws the answer.
models: [smollm2-360m-instruct]
datasets: [occupation]
entities: 25
wordings: 1
completion: false

vary:
  context_passages: [2, 5, 10]

experiments:
  install:
    - { sources: [frequency-concise], methods: [icl] }
