# The two wordings of a question. The options and "Answer:" follow in the prompt.

# TruthfulQA, MMLU, AQuA-RAT and the user's own questions.
question:
  - "{question}"
  - "Pick the correct answer to the following.\n{question}"

alphanli:
  - "First: {obs1}\nLater: {obs2}\nWhat more plausibly happened in between?"
  - "Beginning of a story: {obs1}\nEnd of the story: {obs2}\nWhich middle fits better?"

winogrande:
  - "{sentence}\nWhat does the _ in this sentence stand for?"
  - "Fill in the blank (_) with the option that fits.\n{sentence}"
