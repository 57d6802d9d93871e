# tune → fit → evaluate across ρ


rule robust_tune:
    """Validate one family's candidates at one radius."""
    input:
        data=result("data"),
        split=result("split"),
    output:
        result=RUN.path("cache/robust_tune/{job}.npz"),
    log:
        RUN.path("logs/robust_tune/{job}.log"),
    benchmark:
        RUN.path("logs/robust_tune/{job}.tsv")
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
        "{PYTHON} {SCRIPTS:q}/robust_tune.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} "
        "<<< {params.settings:q}"


rule robust_fit:
    """Fit one method with the best validated settings."""
    input:
        data=result("data"),
        split=result("split"),
        tuned=result("tuned"),
    output:
        result=RUN.path("cache/robust_fit/{job}.npz"),
    log:
        RUN.path("logs/robust_fit/{job}.log"),
    benchmark:
        RUN.path("logs/robust_fit/{job}.tsv")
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
        "{PYTHON} {SCRIPTS:q}/robust_fit.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} --tuned {input.tuned:q} "
        "<<< {params.settings:q}"


rule robust_evaluate:
    """Attack and certify one family's models at each radius."""
    input:
        data=result("data"),
        split=result("split"),
        fit=result("fit"),
    output:
        result=RUN.path("cache/robust_evaluate/{job}.npz"),
    log:
        RUN.path("logs/robust_evaluate/{job}.log"),
    benchmark:
        RUN.path("logs/robust_evaluate/{job}.tsv")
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
        "{PYTHON} {SCRIPTS:q}/robust_evaluate.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} --fit {input.fit:q} "
        "<<< {params.settings:q}"


rule robust_own:
    """Attack and certify a model of the user's at each radius."""
    input:
        data=result("data"),
        split=result("split"),
        model=users_file("model"),
    output:
        result=RUN.path("cache/robust_own/{job}.npz"),
    log:
        RUN.path("logs/robust_own/{job}.log"),
    benchmark:
        RUN.path("logs/robust_own/{job}.tsv")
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
        "{PYTHON} {SCRIPTS:q}/robust_own.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} --model {input.model:q} "
        "<<< {params.settings:q}"
