# Real results without a cluster: the paper's smallest OLMo-2, in context.
models: [olmo-2-1b-instruct]
datasets: [occupation]
entities: 50
seeds: [0]
wordings: 1
questions_per_set: 40

experiments:
  questions: {}
  install:
    - { methods: [icl] }
  leakage:
    - { sources: [asserted-concise], methods: [icl] }
  mixtures:
    - { models: [olmo-2-1b-instruct], pi: [0, 0.5], methods: [icl] }

scratch:
  sizes: [M]
  events: [256]
  table_size: M
  table_events: 256
  seeds: [0, 1, 2]
  schedule: { rates: [1e-3] }
