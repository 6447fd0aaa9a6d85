instruction: >-
  Answer directly with no preamble, explanation, or reasoning.
  Output only one of: impossible, very unlikely, unlikely, even odds, likely, very likely, certain.

# The values are a choice, not a measurement. CCCs depend on them more than correlations do.
scale:
  impossible: 0
  very unlikely: 0.1
  unlikely: 0.3
  even odds: 0.5
  likely: 0.7
  very likely: 0.9
  certain: 1
