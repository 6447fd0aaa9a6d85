# The paper's scale. A text that a file leaves out is the usual one, so these are the usual prompts.
scale: decimals
