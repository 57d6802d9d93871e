# sweep → fit → evaluate. With `trusted`, suspects → evaluate too.


rule poison_sweep:
    """Flip labels, mend them, and train each method across its fairness weights."""
    input:
        data=result("data"),
        split=result("split"),
    output:
        result=RUN.path("cache/poison_sweep/{job}.npz"),
    log:
        RUN.path("logs/poison_sweep/{job}.log"),
    benchmark:
        RUN.path("logs/poison_sweep/{job}.tsv")
    group:
        if_short
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes,
        lanes=1,
    params:
        title=title,
        settings=settings,
    message:
        "{params.title}"
    shell:
        "{PYTHON} {SCRIPTS:q}/poison_sweep.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} "
        "<<< {params.settings:q}"


rule poison_fit:
    """Take each method to the bound, validate it on the clean rows, and prefer one."""
    input:
        data=result("data"),
        split=result("split"),
        sweep=result("sweep"),
    output:
        result=RUN.path("cache/poison_fit/{job}.npz"),
    log:
        RUN.path("logs/poison_fit/{job}.log"),
    benchmark:
        RUN.path("logs/poison_fit/{job}.tsv")
    group:
        if_short
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes,
        lanes=1,
    params:
        title=title,
        settings=settings,
    message:
        "{params.title}"
    shell:
        "{PYTHON} {SCRIPTS:q}/poison_fit.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} --sweep {input.sweep:q} "
        "<<< {params.settings:q}"


rule poison_suspects:
    """Rank every untrusted label, and write the mended table if it is wanted."""
    input:
        data=result("data"),
        table=users_file("table"),
    output:
        result=RUN.path("cache/poison_suspects/{job}.npz"),
    log:
        RUN.path("logs/poison_suspects/{job}.log"),
    benchmark:
        RUN.path("logs/poison_suspects/{job}.tsv")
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
        "{PYTHON} {SCRIPTS:q}/poison_suspects.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --table {input.table:q} "
        "<<< {params.settings:q}"


rule poison_evaluate:
    """Measure each model on the test rows."""
    input:
        data=result("data"),
        split=result("split"),
        fit=result("fit"),
        suspects=result("suspects"),
    output:
        result=RUN.path("cache/poison_evaluate/{job}.npz"),
    log:
        RUN.path("logs/poison_evaluate/{job}.log"),
    benchmark:
        RUN.path("logs/poison_evaluate/{job}.tsv")
    group:
        if_short
    threads: cores
    resources:
        mem_mb=memory,
        runtime=minutes,
        lanes=1,
    params:
        title=title,
        settings=settings,
    message:
        "{params.title}"
    shell:
        "{PYTHON} {SCRIPTS:q}/poison_evaluate.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} --fit {input.fit:q} --suspects {input.suspects:q} "
        "<<< {params.settings:q}"
