# labels → fit each model → evaluate. The old model comes from update.smk's `update_old`.


rule joint_labels:
    """Flip and mend the training labels, and choose the size of the trees."""
    input:
        data=result("data"),
        split=result("split"),
    output:
        result=RUN.path("cache/joint_labels/{job}.npz"),
    log:
        RUN.path("logs/joint_labels/{job}.log"),
    benchmark:
        RUN.path("logs/joint_labels/{job}.tsv")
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
        "{PYTHON} {SCRIPTS:q}/joint_labels.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} "
        "<<< {params.settings:q}"


rule joint_fit:
    """Train one model for its limits."""
    input:
        data=result("data"),
        split=result("split"),
        labels=result("labels"),
        old=result("old"),
    output:
        result=RUN.path("cache/joint_fit/{job}.npz"),
    log:
        RUN.path("logs/joint_fit/{job}.log"),
    benchmark:
        RUN.path("logs/joint_fit/{job}.tsv")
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
        "{PYTHON} {SCRIPTS:q}/joint_fit.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} --labels {input.labels:q} "
        "--old {input.old:q} "
        "<<< {params.settings:q}"


rule joint_evaluate:
    """Attack each model on the test rows, and put it through the gate."""
    input:
        data=result("data"),
        split=result("split"),
        labels=result("labels"),
        old=result("old"),
        fit=result("fit"),
    output:
        result=RUN.path("cache/joint_evaluate/{job}.npz"),
    log:
        RUN.path("logs/joint_evaluate/{job}.log"),
    benchmark:
        RUN.path("logs/joint_evaluate/{job}.tsv")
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
        "{PYTHON} {SCRIPTS:q}/joint_evaluate.py {threads} --log {log:q} --output {output:q} "
        "--data {input.data:q} --split {input.split:q} --labels {input.labels:q} "
        "--old {input.old:q} --fit {input.fit:q} "
        "<<< {params.settings:q}"
