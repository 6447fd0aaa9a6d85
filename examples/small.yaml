# A study to copy: one model reads about ten people in context, and nothing else runs.
# Only the experiments that a study names are run. Other settings default to the paper's size.
models: [smollm2-135m-instruct]
datasets: [occupation]
entities: 10
seeds: [0]
wordings: 1

experiments:
  install:
    - { sources: [frequency-concise], methods: [icl] }
