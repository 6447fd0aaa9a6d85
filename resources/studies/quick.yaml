# A first look on a laptop, with no key: the paper's main experiment on one model that shows it.
models: [smollm3-3b]
datasets: [occupation]
entities: 30
seeds: [0]
wordings: 1
completion: false
corpus: { passages: 23 } # 20 for training
question_sets: [example]
# Five times the paper's rate, as this run has 96 updates against its 28,000.
lora: { epochs: 3, learning_rate: 5e-4 }

experiments:
  questions: {}
  install:
    - { sources: [frequency-concise, asserted-concise], methods: [icl] }
    - { sources: [frequency-concise], methods: [lora], entities: 25 }
  nudge:
    - { sources: [frequency-concise], methods: [icl], entities: 8 }

scratch:
  sizes: [S]
  events: [256]
  table_size: S
  table_events: 256
  seeds: [0, 1]
  schedule: { rates: [1e-3] }
