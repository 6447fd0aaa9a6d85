# A replication without a cluster: SmolLM3-3B, and the paper's smallest OLMo-2 for contrast.
models: [smollm3-3b, olmo-2-1b-instruct]
datasets: [occupation]
entities: 25 # one for each pair of a mixture's two probabilities
seeds: [0]
wordings: 1
completion: false
questions_per_set: 20
corpus: { passages: 67 } # 60 for training, where the paper has 180
# Five times the paper's rate, as these runs have 225 updates against its 28,000.
lora: { epochs: 3, learning_rate: 5e-4 }
read_every_epoch: true

experiments:
  questions: {}
  install:
    - { methods: [icl] }
    - models: [smollm3-3b]
      sources: [frequency-concise, asserted-concise]
      methods: [lora]
      entities: 20
  leakage:
    - { sources: [asserted-concise], methods: [icl] }
  mixtures:
    - { models: [smollm3-3b, olmo-2-1b-instruct], pi: [0, 0.5], methods: [icl] }
  nudge:
    - { models: [smollm3-3b], sources: [asserted-concise], methods: [icl, lora], entities: 20 }

scratch:
  sizes: [M]
  events: [256]
  table_size: M
  table_events: 256
  seeds: [0, 1, 2]
  schedule: { rates: [1e-3] }
