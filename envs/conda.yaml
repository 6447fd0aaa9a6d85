# For `snakemake --sdm conda`: the same pinned packages as `make run`.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --requirement=../../envs/requirements.txt # from .snakemake/conda, where this file is copied
