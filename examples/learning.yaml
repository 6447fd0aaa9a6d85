# When does each readout start to follow the passages? `snakemake learning` draws the answer.
models: [smollm2-135m-instruct]
datasets: [occupation]
entities: 25
wordings: 1
corpus: { passages: 23 } # 20 for training
lora: { epochs: 3, learning_rate: 1e-3 } # ten times the paper's rate, for so few updates

read_every_epoch: true

experiments:
  install:
    - { sources: [frequency-concise], methods: [lora] }
