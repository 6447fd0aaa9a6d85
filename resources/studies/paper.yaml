# The whole paper. The defaults give its size, and the first two keys need the network and a key.
generator: llm
names:
  method: wikipedia

experiments:
  questions: {}
  install: {}
  leakage: {}
  mixtures: {}
  framing: {}
scratch: {}
