# The whole paper. The defaults are its values; these two need the network and a key.
generator: llm
names:
  method: wikipedia
