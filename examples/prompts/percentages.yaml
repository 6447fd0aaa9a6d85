instruction: >-
  Answer directly with no preamble, explanation, or reasoning.
  Output only a percentage between 0% and 100%.
scale: percentages
