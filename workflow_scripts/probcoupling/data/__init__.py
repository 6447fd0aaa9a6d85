"""The datasets: the paper's appendices B.2 and B.3.

B.2     questions/   the public question sets, and the user's own
B.3.1   entities/    fictional people, each with two values and a target probability
B.3.2   passages/    biographies.py
B.3.3   passages/    corpus.py, and then training_set.py; filters/ says what is rejected

A generator writes the text: passages/llm.py as in the paper, or passages/templates.py.
user_corpus.py takes entities and passages from the user's table instead.
"""
