# flip labels and fit across λ → evaluate


rule poison_fit:
    """Flip labels, then fit every method across its fairness weights and validate it."""
    input:
        data=result("data"),
        split=result("split"),
    output:
        result=RUN.path("cache/poison_fit/{job}.npz"),
    log:
        RUN.path("logs/poison_fit/{job}.log"),
    benchmark:
        RUN.path("logs/poison_fit/{job}.tsv")
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes,
    params:
        title=title,
        settings=settings,
    message:
        "{params.title}"
    shell:
        "{PYTHON} {SCRIPTS:q}/poison_fit.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} "
        "<<< {params.settings:q}"


rule poison_evaluate:
    """Measure each model on the test rows."""
    input:
        data=result("data"),
        split=result("split"),
        fit=result("fit"),
    output:
        result=RUN.path("cache/poison_evaluate/{job}.npz"),
    log:
        RUN.path("logs/poison_evaluate/{job}.log"),
    benchmark:
        RUN.path("logs/poison_evaluate/{job}.tsv")
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes,
    params:
        title=title,
        settings=settings,
    message:
        "{params.title}"
    shell:
        "{PYTHON} {SCRIPTS:q}/poison_evaluate.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} --fit {input.fit:q} "
        "<<< {params.settings:q}"
