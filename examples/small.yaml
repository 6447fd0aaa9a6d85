# A study to copy: one model reads about ten people in context, and nothing else runs.
# What a study leaves out has the paper's value, so each unwanted experiment is turned off.
models: [smollm2-135m-instruct]
datasets: [occupation]
entities: 10
seeds: [0]
wordings: 1

experiments:
  install:
    - { sources: [frequency-concise], methods: [icl] }
  questions: []
  leakage: []
  mixtures: []
  framing: []
scratch: []
