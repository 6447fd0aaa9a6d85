"""Pretrained models: fetching, loading, and the hardware that they run on."""
