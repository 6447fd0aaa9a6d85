"""LoRA and full fine-tuning (section B.5)."""
