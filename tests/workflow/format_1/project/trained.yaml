models: [tiny-random]
datasets: [occupation]
entities: 4
seeds: [0]
wordings: 1
corpus: { passages: 12 }
question_sets: [example]
lora: { epochs: 1, learning_rate: 1e-3 }
fft: { epochs: 1 }
analysis: { bootstrap: 100, permutations: 100 }
experiments:
  questions: [{}]
  install: [{ sources: [frequency-concise] }]
  leakage: []
  mixtures: []
  framing: []
scratch:
  sizes: [S]
  events: [16]
  table_size: S
  table_events: 16
  control: false
  seeds: [0]
  schedule: { rates: [1e-3], exposure: 20, checkpoints: 2 }
