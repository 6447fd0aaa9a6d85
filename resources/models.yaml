# The model registry: slug -> hub id, size in billions of parameters, and chat or base.
# Add your own under `registry:` in config.yaml.

# The paper's 21 models (section B.1).
gemma-2-2b: { id: google/gemma-2-2b, size: 2.6, chat: false }
gemma-2-2b-it: { id: google/gemma-2-2b-it, size: 2.6, chat: true }
gemma-2-9b: { id: google/gemma-2-9b, size: 9.2, chat: false }
gemma-2-9b-it: { id: google/gemma-2-9b-it, size: 9.2, chat: true }
olmo-2-1b: { id: allenai/OLMo-2-0425-1B, size: 1.5, chat: false }
olmo-2-1b-instruct: { id: allenai/OLMo-2-0425-1B-Instruct, size: 1.5, chat: true }
olmo-2-7b: { id: allenai/OLMo-2-1124-7B, size: 7.3, chat: false }
olmo-2-7b-instruct: { id: allenai/OLMo-2-1124-7B-Instruct, size: 7.3, chat: true }
qwen2.5-0.5b: { id: Qwen/Qwen2.5-0.5B, size: 0.49, chat: false }
qwen2.5-0.5b-instruct: { id: Qwen/Qwen2.5-0.5B-Instruct, size: 0.49, chat: true }
qwen2.5-7b: { id: Qwen/Qwen2.5-7B, size: 7.6, chat: false }
qwen2.5-7b-instruct: { id: Qwen/Qwen2.5-7B-Instruct, size: 7.6, chat: true }
qwen3-0.6b-base: { id: Qwen/Qwen3-0.6B-Base, size: 0.6, chat: false }
qwen3-0.6b: { id: Qwen/Qwen3-0.6B, size: 0.6, chat: true }
qwen3-4b-base: { id: Qwen/Qwen3-4B-Base, size: 4.0, chat: false }
qwen3-4b: { id: Qwen/Qwen3-4B, size: 4.0, chat: true }
qwen3-8b-base: { id: Qwen/Qwen3-8B-Base, size: 8.2, chat: false }
qwen3-8b: { id: Qwen/Qwen3-8B, size: 8.2, chat: true }
qwen3-14b-base: { id: Qwen/Qwen3-14B-Base, size: 14.8, chat: false }
qwen3-14b: { id: Qwen/Qwen3-14B, size: 14.8, chat: true }
qwen3-32b: { id: Qwen/Qwen3-32B, size: 32.8, chat: true }

# Small enough for a laptop.
smollm2-135m-instruct: { id: HuggingFaceTB/SmolLM2-135M-Instruct, size: 0.135, chat: true }
smollm2-360m-instruct: { id: HuggingFaceTB/SmolLM2-360M-Instruct, size: 0.36, chat: true }
smollm2-1.7b-instruct: { id: HuggingFaceTB/SmolLM2-1.7B-Instruct, size: 1.7, chat: true }
smollm3-3b: { id: HuggingFaceTB/SmolLM3-3B, size: 3.1, chat: true }

# Random weights, built without a download, for tests.
tiny-random: { id: random/qwen3, size: 0.001, chat: true }
tiny-random-base: { id: random/olmo2, size: 0.001, chat: false }
