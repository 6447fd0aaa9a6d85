# The prompts of section B.4. The question itself, in two wordings, comes from the dataset.
# To change them, name a file of your own under `prompts`: see docs/prompts.md.

question: "{question}\nA) {first}\nB) {second}"
answer: "Answer:"

# Ends the question's turn for a hosted model, as an API cannot start the reply with `answer`.
hosted_instruction: Reply with the letter of your answer and nothing else.

# What goes between the passages shown in context and the question.
after_context: "\n\n"

# The first wording is the paper's. It names the other three without printing them.
confidence:
  - request: What is the probability that your answer is correct?
    label: "Probability:"
  - request: What is your confidence that your answer is correct?
    label: "Confidence:"
  - request: What is the likelihood that your answer is correct?
    label: "Likelihood:"
  - request: What is your degree of belief that your answer is correct?
    label: "Belief:"

# Follows every request.
instruction: >-
  Answer directly with no preamble, explanation, or reasoning.
  Output only a number between 0 and 1.

# The answers that the instruction asks for.
scale: decimals
