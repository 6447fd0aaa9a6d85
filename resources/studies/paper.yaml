# The whole paper. The defaults are its values; the first two need the network and a key.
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
