"""Requests to OpenAI-compatible servers, and the stored replies."""
