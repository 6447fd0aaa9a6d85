# Every rule and every figure, on a tiny random model, with no download. Its numbers mean nothing.
models: [tiny-random]
datasets: [occupation]
entities: 10
seeds: [0]
wordings: 1
corpus: { passages: 12 }
question_sets: [example]
lora: { epochs: 1, learning_rate: 1e-3 }
fft: { epochs: 1 }
analysis: { bootstrap: 100, permutations: 100 }
both_rules: false
vary: { context_passages: [5, 10] }
read_every_epoch: true

experiments:
  questions: {}
  install:
    - { sources: [frequency-concise] }
    - { sources: [asserted-detailed], methods: [icl] }
  leakage:
    - { sources: [asserted-detailed], methods: [icl] }
  mixtures:
    - { models: [tiny-random], pi: [0.5], methods: [icl] }
  framing:
    - { models: [tiny-random], sources: [framing-event], methods: [icl] }
  nudge:
    - { sources: [frequency-concise], methods: [lora, icl], entities: 3 }

scratch:
  sizes: [S]
  events: [32]
  table_size: S
  table_events: 32
  seeds: [0, 1]
  schedule: { rates: [1e-3], exposure: 20, checkpoints: 2 }
