# Do the two readouts depend on the same hidden states? `snakemake nudge` draws them by layer.
models: [smollm2-360m-instruct]
datasets: [occupation]
question_sets: [example]
entities: 20
wordings: 1
corpus: { passages: 12 }

experiments:
  nudge: { sources: [frequency-concise], methods: [icl, none] }
