import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io

from steadfair import InputError, load_model
from steadfair.models.file import model_bytes
from steadfair.models.rules import FORMAT_VERSION

# A folder for each format version, written by the release that introduced it. Never regenerate.
FIXTURES = Path(__file__).parent / "fixtures"
LATEST = FIXTURES / f"v{FORMAT_VERSION}"


def table(folder=LATEST):
    return pd.read_csv(folder / "expected.csv")


def tree(name):
    return skops.io.load(LATEST / f"{name}.skops")


def opened(tmp_path, content, **options):
    (tmp_path / "m.skops").write_bytes(content)
    return load_model(tmp_path / "m.skops", **options)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("v*/*.skops")), ids=lambda path: path.stem)
def test_stored_models_predict_as_they_did(path):
    rows = table(path.parent)
    assert rows[path.stem].nunique() == 2
    np.testing.assert_array_equal(load_model(path).predict(rows), rows[path.stem])


def test_our_own_models_hold_only_plain_types():
    assert skops.io.get_untrusted_types(file=LATEST / "hold.skops") == []


def test_new_categories_empty_cells_and_column_order():
    model, rows = load_model(LATEST / "trees.skops"), table()
    shuffled = rows[rows.columns[::-1]].assign(town=rows["town"].str.upper())
    np.testing.assert_array_equal(model.predict(shuffled), rows["trees"])
    assert set(model.predict(rows.assign(town="Cedar", debt=np.nan))) == {"yes", "no"}
    with pytest.raises(InputError, match="needs a column 'debt'"):
        model.predict(rows.drop(columns="debt"))


def test_a_later_format_is_named(tmp_path):
    with pytest.raises(InputError, match="format version 99.*upgrade"):
        opened(tmp_path, model_bytes(tree("linear") | {"format_version": 99}))


def test_another_library_version_is_named(tmp_path):
    model = tree("outside")
    model["rule"]["estimator"]["libraries"]["scikit-learn"] = "1.6.1"
    with pytest.raises(InputError, match="pip install scikit-learn==1.6.1"):
        opened(tmp_path, model_bytes(model)).predict(table())


def test_damaged_and_pickled_files(tmp_path):
    whole = (LATEST / "linear.skops").read_bytes()
    lacking = model_bytes(tree("linear") | {"rule": {}})
    for content in (b"", whole[: len(whole) // 2], pickle.dumps({}), lacking):
        with pytest.raises(InputError, match="is damaged"):
            opened(tmp_path, content)
