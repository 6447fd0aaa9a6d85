# This site's settings, which a study file may override. docs/settings.md lists every key.

# smoke, quick, workstation, paper, or the path to your own study file.
study: quick

# Where adapters, readouts, checkpoints and paid replies are kept. All studies share it.
store: store

# For `snakemake --profile slurm`. Keys left empty get the cluster's defaults.
cluster:
  account:
  gpu_partition:
  cpu_partition:
  gpu_type: # as in --gres=gpu:TYPE:1
  gpu_memory_gb: 80

# The server of the LLM generator. Its key comes from the environment.
endpoint:
  # model: the-name-on-the-server
  # base_url: http://127.0.0.1:8000/v1
  # key_variable: MY_SERVER_KEY # OPENAI_API_KEY goes only to OpenAI unless it is named here

# Models beyond resources/models.yaml.
registry:
  # my-model: { id: org/name-or-folder, size: 1.7, chat: true }

# Your own figures, each a target and a part of the report (docs/figures.md).
figures:
  # mass: { file: mass.py, table: fig8 }

# Changes to a study, under its name. They reach no other study.
overrides:
  # quick:
  #   seeds: [0, 1]
  # paper:
  #   names: { contact: you@example.org }
