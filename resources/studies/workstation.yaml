# A replication without a cluster: SmolLM3-3B, and the paper's smallest OLMo-2 for contrast.
models: [smollm3-3b, olmo-2-1b-instruct]
datasets: [occupation]
entities: 50
seeds: [0]
wordings: 1
completion: false
questions_per_set: 40
corpus: { passages: 67 } # 60 for training, where the paper has 180
# Five times the paper's rate, as these runs have 376 updates against its 28,000.
lora: { epochs: 4, learning_rate: 5e-4 }
read_every_epoch: true

experiments:
  questions: {}
  install:
    - { methods: [icl] }
    - models: [smollm3-3b]
      sources: [frequency-concise, asserted-concise]
      methods: [lora]
      entities: 25
  leakage:
    - { sources: [asserted-concise], methods: [icl] }
  mixtures:
    - { models: [smollm3-3b, olmo-2-1b-instruct], pi: [0, 0.5], methods: [icl] }
  nudge:
    - { sources: [frequency-concise, asserted-concise], methods: [icl], entities: 20 }
    - models: [smollm3-3b]
      sources: [frequency-concise, asserted-concise]
      methods: [lora]
      entities: 25

scratch:
  sizes: [M]
  events: [256]
  table_size: M
  table_events: 256
  seeds: [0, 1, 2]
  schedule: { rates: [1e-3] }
