# Accuracy, ECE, Brier score, AUROC and reliability diagrams, from `snakemake calibration`.
# Choose this study with --config study=examples/calibration.yaml. See docs/calibration.md.
models: [smollm2-135m-instruct]
wordings: 1

# The 24 built-in questions only show the format. Judge a model on some hundreds: add a public set
# such as mmlu here, or your own file with a key under `questions`.
question_sets: [example]

experiments:
  questions: {}
