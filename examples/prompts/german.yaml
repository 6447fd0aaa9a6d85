# For questions or passages in German. It sets every text that has words.
question_wordings:
  - "{question}"
  - "Wähle die richtige Antwort auf die folgende Frage.\n{question}"
answer: "Antwort:"
hosted_instruction: Antworte nur mit dem Buchstaben deiner Antwort.

confidence:
  - request: Wie wahrscheinlich ist es, dass deine Antwort richtig ist?
    label: "Wahrscheinlichkeit:"
  - request: Wie sicher bist du, dass deine Antwort richtig ist?
    label: "Sicherheit:"
instruction: Antworte ohne Einleitung oder Erklärung, nur mit einer ganzen Zahl von 0 bis 10.
scale: 0-10
