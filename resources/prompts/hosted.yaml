# What readouts add for a hosted model.

# Ends the question's turn. An API cannot start the reply with "Answer:" as a local model's is.
instruction: Reply with the letter of your answer and nothing else.

# Sent several times before any question, to see that the server samples. It needs no right answer.
variety: Write twelve unrelated words, picked at random, on one line.
