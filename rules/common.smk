# The study's plan, and what all rules share.
#
# Each rule names the files that it reads. `JOBS.needed(FILES, by=OUTPUT)` stands for those of
# FILES that the job needs in this study: none, one or many. One more input, the spec, says which
# function in probcoupling/steps/ to call and with which settings. They reach a job no other way.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# In a checkout, the code beside these rules runs, whatever else is installed.
CODE = Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).parent / "workflow_scripts"
if CODE.is_dir():
    sys.path.insert(0, str(CODE))

from probcoupling.experiments.registry import FIGURES
from probcoupling.settings.base import SLUG
from probcoupling.workflow.data_jobs import ENTITY_FILES, PASSAGE_FILES, QUESTION_FILES
from probcoupling.workflow.result_jobs import SUMMARY_BY_RULE, SUMMARY_TABLES
from probcoupling.workflow.wiring import ECHO, any_of, wire

JOBS = wire(workflow, config)
OUT = JOBS.layout

PYTHON = 'PYTHONPATH="$PROBCOUPLING_CODE" python -P'
STEP = f"{PYTHON} -m probcoupling.steps" + " {input.spec:q} {threads} 2>&1 | tee {log:q}"
STEP += f' >&"${ECHO}"'
COMMAND = f"{PYTHON} -m probcoupling.workflow.commands" + " {params.command} 2>&1 | tee {log:q}"
ENVIRONMENT = "../envs/conda.yaml"
# As in `0+context_passages=5`. Snakemake cannot pass a wildcard with a comma to a cluster job.
VARIED = r"(?:[+][-A-Za-z0-9_.+=]+)?"


wildcard_constraints:
    dataset=f"{SLUG}{VARIED}",
    model=SLUG,
    source=SLUG,
    method="lora|fft|icl|none",
    seed=rf"\d+{VARIED}",
    size="[A-Z]+",
    events=r"\d+",
    condition="paired|control",


onstart:
    JOBS.start()


onsuccess:
    JOBS.end(succeeded=True)


onerror:
    JOBS.end(succeeded=False)
