"""The internal and the verbalized readout (section B.4)."""
