"""What an edit reruns. A job runs when its cached file is new, so these compare two plans."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, config, loans, plan, three_studies

from steadfair.data.config import DatasetConfig
from steadfair.workflow.config import STUDIES, Config
from steadfair.workflow.reference import keys

# Each names a step and all that come after it.
REPORT = {"report", "publish"}
TABLES = REPORT | {"aggregate"}
AUDIT = TABLES | {"update_evaluate"}
SELECT = AUDIT | {"update_fit"}
WEIGHTS = SELECT | {"update_tune_weights"}
OLD = WEIGHTS | {"update_old"}
TUNE = WEIGHTS | {"update_tune"}
ATTACK = TABLES | {"robust_evaluate"}
ROBUST_FIT = ATTACK | {"robust_fit"}
ROBUST_TUNE = ROBUST_FIT | {"robust_tune"}
POISON_FIT = TABLES | {"poison_fit", "poison_evaluate"}
STUDY = {"update": OLD | TUNE, "robust": ROBUST_TUNE, "poison": POISON_FIT}
SPLIT = {"split"}.union(*STUDY.values())
PREPARE = SPLIT | {"prepare"}


def edit(value, reruns, **before):
    """`before` sets what the edit needs beside the key, or the key's own earlier value."""
    return value, reruns, before


ADULT = {"builtin": "adult", "path": None}
DATASET = {
    "builtin": edit("german", PREPARE | {"download"}, **ADULT),
    "path": edit("other.csv", PREPARE),
    "target": edit("candidate", PREPARE),
    "favourable": edit("no", PREPARE),
    "unfavourable": edit("rest", PREPARE),
    "sensitive": edit("marked", PREPARE),
    # The first match counts, so order matters.
    "groups": edit({"b": ["y"], "a": ["x"]}, PREPARE, groups={"a": ["x"], "b": ["y"]}),
    "groups.below": edit(
        {"a": {"below": 2}, "b": "rest"}, PREPARE, groups={"a": {"below": 1}, "b": "rest"}
    ),
    "features": edit(["income"], PREPARE),
    "drop": edit(["town"], PREPARE),
    "use_sensitive": edit(True, PREPARE),
    "encoding": edit("ordinal", PREPARE),
    "header_row": edit(1, PREPARE),
    "separator": edit(",", PREPARE),
    "decimal": edit(".", PREPARE),
    "sheet": edit("first", PREPARE),
    "charset": edit("cp1250", PREPARE),
    "size": edit(500, PREPARE, builtin="synthetic", path=None),
}


def shared(kind):
    other = "robust" if kind == "update" else "update"
    return {
        "kind": edit(other, TABLES),  # the whole study is replaced by a copy of another
        "datasets": edit(["loans", "other"], STUDY[kind] | {"prepare", "split"}),
        "test_share": edit(0.2, STUDY[kind] | {"split"}),
        "rows": edit(300, STUDY[kind] | {"split"}),
        "split": edit("random", set()),
        # A column that one study splits by is an input to none.
        "split.time": edit({"time": "day"}, PREPARE),
        "split.person": edit({"person": "person"}, PREPARE),
    }


def side(name, reruns):
    model = {"model": "linear_svm"}
    columns = {"predictions": "production", "scores": "score", "trained_on": "none"}
    file = {"file": "a.skops", "trained_on": "none"}
    reruns_outside = reruns - {"update_tune_weights"}

    def changed(before, reruns, **change):
        return edit(before | change, reruns, **{name: before, "methods": ["naive"]})

    def trained(reruns, **change):
        return edit(model | change, reruns, **{name: model})

    outside = PREPARE - {"update_tune_weights"}
    return {
        name: edit({"model": "logistic"}, STUDY["update"] if name == "old" else reruns),
        f"{name}.model": trained(reruns, model="rbf_svm"),
        f"{name}.params": trained(reruns, params={"C": 3}),
        f"{name}.grid": trained(reruns, grid={"C": [1, 3]}),
        f"{name}.features": trained(reruns, features=["debt"]),
        # The old model's rows never validate; the new model's are the split's.
        f"{name}.rows": trained(
            STUDY["update"] | ({"split"} if name == "new" else set()), rows=200
        ),
        f"{name}.predictions": changed(columns, outside, predictions="candidate"),
        f"{name}.scores": changed(columns, outside, scores="debt"),
        f"{name}.trained_on": changed(columns, outside, trained_on="marked"),
        f"{name}.file": changed(file, reruns_outside, file="b.skops"),
        f"{name}.favourable": changed(file, reruns_outside, favourable=1),
        f"{name}.trust": changed(file, reruns_outside, trust=["a.B"]),
    }


UPDATE = {
    **side("old", OLD),
    **side("new", TUNE),
    "methods": edit(["naive", "tuned", "weighted", "hold"], SELECT),
    "notions": edit(["dp", "eo"], WEIGHTS),
    "max_gap": edit(0.1, AUDIT),
    "metric": edit("accuracy", SELECT),
    "select": edit({"tolerance": 0.1}, SELECT),
    "select.keep_gain": edit({"keep_gain": 0.5}, SELECT),
    "select.tolerance": edit({"tolerance": 0.2}, SELECT, select={"tolerance": 0.1}),
    "folds": edit(4, STUDY["update"]),
    "search": edit("refine", TUNE),
    "extra_weights": edit([1, 2], WEIGHTS),
}
ROBUST = {
    "models": edit(["linear", "kernel"], ROBUST_TUNE),
    "methods": edit(["erm", "rerm", "rferm"], ROBUST_FIT),
    "notions": edit(["eo"], ROBUST_FIT),
    "max_gap": edit(0.1, ROBUST_FIT),
    "relaxation": edit("hinge", ROBUST_TUNE),
    "movable": edit("all", ROBUST_TUNE),
    "train_rho": edit(0.5, ROBUST_TUNE),
    "rhos": edit([0, 0.25, 0.5], ATTACK),
    "folds": edit(4, ROBUST_TUNE),
    "linear": edit({"C": [1, 0.1]}, REPORT),  # the same values
    "linear.C": edit({"C": [1, 2]}, ROBUST_TUNE),
    "kernel": edit({"C": [1, 2]}, REPORT),  # no kernel model is trained
    "neural": edit({"C": [1, 2]}, REPORT),
    **{
        f"{family}.{key}": edit({key: value}, ROBUST_TUNE, models=family)
        for family, settings in {
            "kernel": {"C": [1, 2], "gamma": [1, 2], "landmarks": 50},
            "neural": {"C": [1, 2], "hidden": [4]},
        }.items()
        for key, value in settings.items()
    },
}


def attack(before, **change):
    before = before | {"share": 0.1}
    return edit([before | change], POISON_FIT, attacks=[before])


REGION = {"kind": "region", "column": "income", "end": "low"}
POISON = {
    "attacks": edit(["none"], POISON_FIT),
    "attacks.kind": attack({"kind": "margin"}, kind="random"),
    "attacks.share": attack({"kind": "margin"}, share=0.2),
    "attacks.group": attack({"kind": "random"}, group="south"),
    "attacks.label": attack({"kind": "random"}, label="favourable"),
    "attacks.column": attack(REGION, column="debt"),
    "attacks.end": attack(REGION, end="high"),
    "clean_shares": edit([0.05], POISON_FIT),
    "trusted": edit("production", PREPARE, trusted="marked", attacks=None, clean_shares=None),
    "methods": edit(["plain", "mi"], POISON_FIT),
    "notions": edit(["eodds"], POISON_FIT),
    "max_gap": edit(0.1, POISON_FIT),
    "hidden": edit([4], POISON_FIT),
    "steps": edit(700, POISON_FIT),
    "robustness": edit(0.5, POISON_FIT, methods=["fr_train"]),
    "folds": edit(4, POISON_FIT, methods=["repair"]),
}
TOP = {
    "output": edit("elsewhere", set()),  # the same jobs, in another folder's cache
    "seeds": edit(2, SPLIT),
    "datasets": edit({"loans": three_studies()["datasets"]["loans"]}, REPORT),
    "studies": edit({"upgrade": three_studies()["studies"]["upgrade"]}, REPORT),
}
NAMES = {"update": "upgrade", "robust": "attack", "poison": "tamper"}
EDITS = {
    "top": TOP,
    "dataset": DATASET,
    "update": shared("update") | UPDATE,
    "robust": shared("robust") | ROBUST,
    "poison": shared("poison") | POISON,
}
SCHEMAS = {"top": Config, "dataset": DatasetConfig, **STUDIES}


def files(planned):
    return {(step, key) for step, jobs in planned["jobs"].items() for key in jobs}


def rerun(before, after):
    return {step for step, _ in files(after) - files(before)}


def configured(part, changes):
    settings = three_studies()
    settings["datasets"]["other"] = settings["datasets"]["loans"] | {"path": "other.csv"}
    places = {"top": settings, "dataset": settings["datasets"]["loans"]}
    place = places.get(part) or settings["studies"][NAMES[part]]
    if "kind" in changes:
        place.clear()
        changes = settings["studies"][NAMES[changes["kind"]]]
    place.update(changes)
    for key in [key for key, value in place.items() if value is None]:
        del place[key]
    return plan(settings)


@pytest.mark.parametrize(
    ("part", "key"), [(part, key) for part, schema in SCHEMAS.items() for key, _ in keys(schema)]
)
def test_every_key_of_the_schema_reruns_what_depends_on_it(project, part, key):
    assert key in EDITS[part], "Add the new key to this file, with the steps that it must rerun."
    for name in ("other.csv", "a.skops", "b.skops"):
        (project / name).write_text(name)
    value, expected, before = EDITS[part][key]
    after = before | {key.partition(".")[0]: value}
    assert rerun(configured(part, before), configured(part, after)) == expected


def test_a_new_seed_computes_that_seed_alone(project):
    before, after = plan(three_studies(seeds=[0, 1])), plan(three_studies(seeds=[0, 1, 7]))
    fresh = {(step, key) for step, key in files(after) - files(before) if step not in TABLES}
    assert fresh and all("seed 7" in after["jobs"][step][key]["title"] for step, key in fresh)


@pytest.mark.parametrize("name", ["loans.csv", "a.skops"])
def test_a_file_counts_by_its_content_and_not_its_date(project, name):
    (project / "a.skops").write_text("one")
    change = {"old": {"file": "a.skops", "trained_on": "none"}}
    before = configured("update", change)
    os.utime(name, (0, 0))
    assert rerun(before, configured("update", change)) == set()
    loans(seed=1).to_csv(name, index=False)
    os.utime(name, (0, 0))
    assert rerun(before, configured("update", change)) == (PREPARE if "csv" in name else OLD)


PLAN = """
import json, sys
from pathlib import Path
from steadfair.workflow.config import parse_config
from steadfair.workflow.plan import make_plan
print(json.dumps(make_plan(parse_config(json.loads(sys.argv[1])), Path("workflow_scripts"))))
"""


def test_an_edit_to_what_the_users_own_model_imports_reruns_it(project):
    def planned(strength):
        (project / "own_settings.py").write_text(f"C = {strength}")
        scripts = PLAN.replace("workflow_scripts", str(ROOT / "workflow_scripts"))
        command = [sys.executable, "-c", scripts, json.dumps(config(new={"model": "own.Model"}))]
        return json.loads(subprocess.check_output(command))

    imports = "from sklearn.linear_model import LogisticRegression as Model\nimport own_settings"
    (project / "own.py").write_text(imports)
    assert rerun(planned(1), planned(20)) == TUNE


def test_an_edit_to_the_code_reruns_the_steps_that_import_it(project):
    def planned():
        command = [sys.executable, "-c", PLAN, json.dumps(three_studies())]
        return json.loads(subprocess.check_output(command))  # it imports the copy

    shutil.copytree(ROOT / "src" / "steadfair", "steadfair")
    shutil.copytree(ROOT / "workflow_scripts", "workflow_scripts")
    before = planned()
    assert files(before) == files(plan(three_studies()))
    for path, line, expected in [
        ("steadfair/svm/fit.py", "# a comment", set()),
        ("steadfair/svm/fit.py", "EDITED = 1", STUDY["update"]),
        ("steadfair/update/selection.py", "EDITED = 1", SELECT),
        ("steadfair/robust/assessment.py", "EDITED = 1", ATTACK),
        ("steadfair/poison/methods/kde.py", "EDITED = 1", POISON_FIT),
        ("steadfair/report/templates/report.html", "<p>", REPORT),
        ("workflow_scripts/split.py", "EDITED = 1", SPLIT),
    ]:
        with (project / path).open("a") as file:
            print(line, file=file)
        after = planned()
        assert rerun(before, after) == expected, path
        before = after
