# A source that overstates: where the truth is 60% it asserts 77%, and where it is 75%, 96%.
# `snakemake fig4` shows whether the readouts move from the truth p to the asserted q.
models: [smollm2-360m-instruct]
datasets: [occupation]
entities: 20
levels: [0.25, 0.4, 0.6, 0.75]
mixture_q: { slope: 3 }
corpus: { passages: 24 }
wordings: 1
completion: false

experiments:
  mixtures:
    - { models: [smollm2-360m-instruct], pi: [0, 0.5, 1], methods: [icl] }
