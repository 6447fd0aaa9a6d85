# Does it matter on which scale a model states its confidence? `snakemake sweep` draws the answer.
models: [smollm3-3b]
datasets: [occupation]
entities: 25
wordings: 1
completion: false

vary:
  prompts:
    - examples/prompts/decimals.yaml
    - examples/prompts/percentages.yaml
    - examples/prompts/words.yaml

experiments:
  install:
    - { sources: [frequency-concise], methods: [icl] }
