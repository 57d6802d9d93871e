# steadfair's workflow. docs/architecture.md explains the plan and the cache.

import os
import sys
from pathlib import Path

from steadfair.core.errors import InputError
from steadfair.core.task import PLAN_VARIABLE
from steadfair.workflow.run import Run

ROOT = Path(workflow.basedir)
try:
    if workflow.is_main_process:
        files = [Path(file) for file in workflow.configfiles]
        RUN = Run.from_config(ROOT, files, workflow.config_settings.config)
        os.environ[PLAN_VARIABLE] = str(RUN.snapshot)
        # Queued jobs get the snapshot alone: by the time they start, the file may have changed.
        workflow.config_settings.configfiles = ()
        if RUN.is_published():
            print(RUN.findings(), file=sys.stderr)
    else:
        RUN = Run.from_snapshot(ROOT)
except InputError as error:
    raise WorkflowError(str(error)) from None


envvars:
    PLAN_VARIABLE,


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/update.smk"
include: "rules/robust.smk"
include: "rules/poison.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        RUN.path(RUN.plan["target"]),


onstart:
    try:
        RUN.begin()
    except (InputError, OSError) as error:
        raise WorkflowError(str(error)) from None


onsuccess:
    print(RUN.findings())


onerror:
    print(RUN.problems(), file=sys.stderr)
