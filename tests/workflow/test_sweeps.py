import json
from collections import Counter

import pandas as pd
import pytest
from support import config, plan, published, runs_of, three_studies

from steadfair import InputError
from steadfair.workflow.config import parse_config


def steps(settings):
    return Counter(job.step for job in plan(settings).by_name.values())


def test_a_sweep_shares_the_work_that_does_not_depend_on_it(project):
    more = steps(config(select={"keep_gain": [0.9, 0.5, 0]})) - steps(config())
    assert more == {"update_fit": 2, "update_evaluate": 2}
    swept = three_studies()
    swept["studies"]["attack"]["max_gap"] = [0.05, 0.1]
    assert steps(swept) - steps(three_studies()) == {"robust_fit": 1, "robust_evaluate": 1}


def test_each_value_gives_its_own_studys_figures_and_the_first_declares(project):
    settings = config(max_gap=[0.3, 0.1], select={"keep_gain": [0.9, 0.0]})
    results = published(settings)
    runs = pd.read_csv(results / "upgrade/runs.csv")
    alone = runs_of(config(max_gap=0.1, select={"keep_gain": 0.0}))
    last = runs[(runs["max_gap"] == 0.1) & (runs["keep_gain"] == 0)]
    assert last["accuracy"].tolist() == pytest.approx(alone["accuracy"].tolist())
    assert len(runs) == 4 * len(alone) == len(pd.read_csv(results / "upgrade/summary.csv"))
    assert runs["model_file"].is_unique and all((results / f).is_file() for f in runs["model_file"])
    assert json.loads((results / "upgrade/loans/verdict.json").read_text())["max_gap"] == 0.3
    assert (results / "upgrade/figures/sweep.png").is_file()
    record = parse_config(json.loads((results / "run.json").read_text())["config"])
    assert len(record.variants("upgrade")) == 4


@pytest.mark.parametrize("values", [[0.1, 0.1], [0.1, 2], [0.1, None], [0.1, "x"], []])
def test_every_value_is_checked_before_any_job(values):
    with pytest.raises(InputError, match="max_gap"):
        parse_config(config(max_gap=values))
