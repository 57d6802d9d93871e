# The one shape that every rule has.


wildcard_constraints:
    key="[0-9a-f]{20}",


def step(name, *, local=False):
    """Declare the rule that runs workflow_scripts/NAME.py for each of the plan's jobs of that name.

    A cached file's name is a hash of all that it depends on, so dates say nothing: inputs are
    `ancient`. A `local` step is too short for a cluster's queue, or needs the network.
    """

    def job(wildcards):
        return RUN.job(name, wildcards.key)

    rule:
        name:
            name
        input:
            lambda wildcards: ancient(RUN.inputs(name, wildcards.key)),
        output:
            RUN.path(f"cache/{name}/{{key}}.npz"),
        log:
            RUN.path(f"logs/{name}/{{key}}.log"),
        threads: lambda wildcards: job(wildcards)["threads"]
        resources:
            mem_mb=lambda wildcards, attempt: job(wildcards)["memory_mb"] * 2 ** (attempt - 1),
            runtime=lambda wildcards, attempt: job(wildcards)["minutes"] * 2 ** (attempt - 1),
        params:
            job=lambda wildcards: {"title": job(wildcards)["title"], "command": RUN.command(name)},
        message:
            "{params.job[title]}"
        shell:
            "{params.job[command]} {wildcards.key} {threads} {log:q}"

    if local:
        workflow.localrules(name)
