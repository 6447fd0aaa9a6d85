"""What tests and benchmarks share: independent references, simulations and stand-in servers."""
