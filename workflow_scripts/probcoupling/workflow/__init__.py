"""From a study to Snakemake jobs. Building the DAG imports no torch."""
