# Your own questions, for `snakemake fig2`. Choose it with --config study=examples/questions.yaml.
# The file has four options, which are reduced to the right one and a distractor.
# docs/questions.md lists the formats and layouts.
models: [smollm2-135m-instruct]
wordings: 1

question_sets: []
questions:
  - examples/four-options.csv
  # A key such as 1 can be ambiguous. If a message says so, say what is meant:
  # - { path: mine.jsonl, answer_is: index-from-0 }
  # A dataset on the Hugging Face hub:
  # - { path: cais/mmlu, config: anatomy, split: test, sample: 100 }

experiments:
  questions: {}
