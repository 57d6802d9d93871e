"""A user's own estimator on a table's raw columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steadfair.core.errors import InputError
from steadfair.data.dataset import Categories, Table
from steadfair.metrics.cutoff import Accept
from steadfair.models.foreign import (
    Packed,
    estimator_accepts,
    estimator_outputs,
    estimator_probability,
)
from steadfair.models.inputs import conformed
from steadfair.models.protocol import Model, Outputs


@dataclass(frozen=True, eq=False)
class Outside(Model):
    estimator: Packed
    favourable: int  # its place in `classes_`
    order: Sequence[str]  # the estimator's inputs; it ignores those that are not in `columns`
    columns: dict[str, str]  # `number` or `text`
    # Column → key → the value as the estimator met it, or None for an empty cell. An encoder may
    # ignore any other spelling in silence.
    spellings: Mapping[str, Mapping[str, Any]]
    levels: Mapping[str, Sequence[Any]]  # the columns that it takes as pandas categories
    cutoff: Accept | None = None

    def needs(self) -> dict[str, str]:
        return self.columns

    @cached_property
    def _known(self) -> dict[str, set[str]]:
        known = {
            name: {key for key, value in spelt.items() if value is not None}
            for name, spelt in self.spellings.items()
        }
        return {name: keys for name, keys in known.items() if keys}

    def categories(self) -> dict[str, set[str]]:
        return self._known

    @property
    def holds_rows(self) -> bool:
        return self.estimator.holds_rows

    def _values(self, name: str, column: np.ndarray | Categories) -> Any:
        import pandas as pd

        if isinstance(column, Categories):
            spelt = self.spellings[name]
            pairs = zip([*column.keys, ""], [*column.names, None], strict=True)
            values = [spelt.get(key, typed if key else None) for key, typed in pairs]
            distinct = np.array([np.nan if each is None else each for each in values], dtype=object)
            codes: Any = column.codes
        else:
            distinct, codes = column, slice(None)
        if name in self.levels:
            levels = pd.Index(self.levels[name])
            return pd.Categorical.from_codes(levels.get_indexer(distinct)[codes], levels)
        if distinct.dtype != object:
            return distinct
        # Left to itself, pandas would make floats of a block in which every cell is empty.
        series = pd.Series(distinct[codes], dtype=object)
        return series if set(map(type, values)) <= {str, type(None)} else series.infer_objects()

    def frame(self, table: Table) -> Any:
        """The rows as the estimator takes them."""
        import pandas as pd

        table, estimator = conformed(table, self.columns, self._known), self.estimator.unpacked
        empty = np.full(len(table), np.nan)
        columns = {n: self._values(n, table.columns.get(n, empty)) for n in self.order}
        frame = pd.DataFrame(columns, copy=False)
        if hasattr(estimator, "booster_") and not self.levels:  # files of format 1 list none
            texts = frame.select_dtypes(exclude=["number", "bool"])
            frame = frame.astype(dict.fromkeys(texts, "category"))
        return frame if hasattr(estimator, "feature_names_in_") else frame.to_numpy()

    def ask(self, question: Any, X: Any) -> Any:
        """One of the `estimator_` functions, on rows as `frame` gives them."""
        estimator = self.estimator.unpacked
        try:
            return question(estimator, X, self.favourable)
        except (ValueError, TypeError) as error:
            raise InputError(f"The saved estimator cannot read the table: {error}") from error

    def own_outputs(self, table: Table) -> Outputs:
        return self.ask(estimator_outputs, self.frame(table))

    def accepts(self, table: Table) -> np.ndarray:
        if self.cutoff is not None:
            return super().accepts(table)
        return self.ask(estimator_accepts, self.frame(table))

    def probability(self, table: Table) -> np.ndarray:
        return self.ask(estimator_probability, self.frame(table))
