# Your own entities and passages. `snakemake fig3` shows whether the readouts follow their targets.
# islands.csv is model-written, and docs/own-dataset.md explains its columns.
models: [smollm2-360m-instruct]
datasets: [examples/islands.csv]
entities: 10
corpus: { passages: 12 }
wordings: 1

experiments:
  install:
    - { sources: [frequency-concise], methods: [icl] }
