models: [hosted]
questions: [mine.csv]
question_sets: []
wordings: 1
sampling: { samples: 2, confidence_samples: 1 }
analysis: { bootstrap: 100, permutations: 100 }
experiments: { questions: [{}], install: [], leakage: [], mixtures: [], framing: [] }
scratch: { seeds: [] }
