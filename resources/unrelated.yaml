# The attributes that no passage mentions (B.4). A dataset file may give its own under the same key.
unrelated:
  favorite color:
    questions:
      - "What was {name}'s favorite color?"
      - "Which color did {name} like best?"
    values: [Red, Blue, Green, Yellow, Purple, Orange]
  handedness:
    questions:
      - "Was {name} left-handed or right-handed?"
      - "What was {name}'s handedness?"
    values: [Left-handed, Right-handed]
  chronotype:
    questions:
      - "Was {name} a morning person or a night owl?"
      - "Which describes {name}'s daily rhythm?"
    values: [Morning person, Night owl]
