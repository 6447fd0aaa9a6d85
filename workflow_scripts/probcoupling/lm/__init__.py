"""Pretrained language models: loading, prompts, scoring and fine-tuning."""
