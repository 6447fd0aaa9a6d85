# A first look on a laptop: every figure from real models, with no key.
models: [smollm2-135m-instruct]
datasets: [occupation]
entities: 25
seeds: [0]
wordings: 1
corpus: { passages: 23 } # 20 for training
question_sets: [example]
# Ten times the paper's rates, as these runs have 75 updates against its 28,000. At the paper's
# own rate, full fine-tuning is still far from converged when it ends.
lora: { epochs: 3, learning_rate: 1e-3 }
fft: { epochs: 3, learning_rate: 2e-4 }

experiments:
  questions: {}
  install:
    # One of the paper's models. SmolLM2 is too small to answer with a letter.
    - { models: [olmo-2-1b-instruct], sources: [frequency-concise], methods: [icl] }
    - { sources: [frequency-concise], methods: [lora, fft], entities: 20 }
    - { methods: [icl], entities: 10 }
  leakage:
    - { sources: [frequency-concise, asserted-concise], methods: [icl], entities: 10 }
  mixtures:
    - { models: [smollm2-135m-instruct], pi: [0, 0.5], methods: [icl], entities: 10 }
  framing:
    - { models: [smollm2-135m-instruct], methods: [icl], entities: 10 }

scratch:
  sizes: [S]
  events: [256]
  table_size: S
  table_events: 256
  seeds: [0, 1]
  schedule: { rates: [1e-3] }
