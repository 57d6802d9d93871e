import re

import pytest
import yaml
from support import ROOT, config, plan

from steadfair import InputError
from steadfair.workflow.config import load_config, parse_config

TYPED = """
seeds: [010, 3]
datasets:
  loans: {path: loans.csv, target: repaid, favourable: no, sensitive: region}
studies:
  upgrade:
    kind: update
    datasets: loans
    rows: 1e2
    old: {model: logistic, params: {C: 1e-1}}
    new: {model: linear_svm, grid: {C: [1.0e3, 1e-4]}}
"""


def loaded(tmp_path, text, **overrides):
    (tmp_path / "c.yaml").write_text(text)
    return load_config([tmp_path / "c.yaml"], overrides)


def test_values_mean_what_was_typed(tmp_path):
    found = loaded(tmp_path, TYPED)
    study = found.studies["upgrade"]
    assert (found.seeds, found.datasets["loans"].favourable, study.rows) == ([10, 3], ["no"], 100)
    assert (study.old.params, study.new.axes()) == ({"C": 0.1}, {"C": [1e-4, 1e3]})
    assert list(found.datasets) == ["loans"]


def test_command_line_values_arrive_as_text_and_are_merged(tmp_path):
    found = loaded(tmp_path, TYPED, studies={"upgrade": {"max_gap": "0.02"}}, seeds=2)
    assert (found.studies["upgrade"].max_gap, found.seeds) == (0.02, [0, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [(TYPED + "seeds: 1", "'seeds' is given twice"), ("", "must hold"), ("a: [", "Cannot read")],
)
def test_files_that_are_no_config(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, text)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (config(metods=["naive"]), "unknown key 'metods'. Did you mean 'methods'?"),
        (config(methods=["wieghted"]), "Did you mean 'weighted'?"),
        (config(datasets=["loan"]), "Did you mean 'loans'?"),
        (config(kind="updat"), "Did you mean 'update'?"),
        (config(max_gap=True), "True is not a number"),
        (config(max_gap=float("nan")), "finite number"),
        (config(seeds=0), "a count from 1"),
        (config(seeds=10**9), "the limit is 100,000"),
        (config(old={"predictions": "production"}), "`trained_on` is required"),
        (config(new={"model": "linear_svm", "params": {"c": 1}}), "unknown parameter 'c'"),
        (config(new={"model": "os.system"}), "not a scikit-learn-compatible classifier"),
        (config(new={"model": "sklearn.neighbors.KNeighborsClassifier"}), "no sample weights"),
        (config(select={"keep_gain": 0.9, "tolerance": 0.1}), "either"),
        (config(dataset={"path": "absent.csv"}), "there is no file 'absent.csv'"),
        (config(extra_weights=list(range(1, 5000)), new={"model": "rbf_svm"}), "candidates"),
        *(
            (config() | {"datasets": {name: {"builtin": "adult"}}}, "becomes part of file names")
            for name in ("../x", "a; b")
        ),
        (config() | {"studies": {"cache": config()["studies"]["upgrade"]}}, "share its folder"),
    ],
)
def test_faults_are_named_before_any_job(project, settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan(settings)


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_are_valid_and_their_record_is_the_same_config(path):
    found = load_config([path])
    record = yaml.safe_load(yaml.safe_dump(found.model_dump(mode="json")))
    assert parse_config(record).model_dump() == found.model_dump()


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [("rows: 1e2", "rows: -3", 9), ("rows: 1e2", "rws: 1", 9), ("params:", "parms:", 10)],
)
def test_an_error_gives_its_line(tmp_path, before, after, line):
    with pytest.raises(InputError, match=rf"\(line {line}\)"):
        loaded(tmp_path, TYPED.replace(before, after))


def test_a_word_that_yaml_takes_for_nothing_needs_quotes(tmp_path):
    with pytest.raises(InputError, match=r"missing.1: .* put quotes .*\(line 4\)"):
        loaded(tmp_path, TYPED.replace("region}", "region, missing: [Exempt, NULL]}"))
