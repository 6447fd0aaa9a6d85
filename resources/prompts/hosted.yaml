# Sent several times before any question, to see that the server samples. It needs no right answer.
variety: Write twelve unrelated words, picked at random, on one line.
