"""The one use of the test rows: each model's figures, its sweep's curve, and the comparisons."""

from dataclasses import asdict, astuple, dataclass

import numpy as np

from steadfair.core.scorers import scorer_from_tree
from steadfair.core.store import Tree
from steadfair.data.dataset import Dataset
from steadfair.data.encoder import Encoder
from steadfair.data.splits import Split
from steadfair.metrics.acceptance import (
    STRATA,
    acceptance_counts,
    acceptance_gap,
    acceptance_gap_interval,
    cells,
)
from steadfair.metrics.intervals import Spread, rates, wilson
from steadfair.metrics.paired import paired_mean, paired_spread
from steadfair.poison.methods import METHODS
from steadfair.poison.sweep import decisions


@dataclass(frozen=True)
class _Judge:
    """The test rows. Only the labels of the `known` ones count, in accuracy and in the gap."""

    y: np.ndarray
    groups: np.ndarray
    known: np.ndarray
    names: list[str]
    notion: str

    @property
    def _cells(self) -> tuple[np.ndarray, np.ndarray, int, str]:
        counted = self.known | (self.notion == "dp")
        return self.y, np.where(counted, self.groups, -1), len(self.names), self.notion

    def _right(self, accepted: np.ndarray) -> np.ndarray:
        return (accepted == (self.y > 0))[self.known]

    def accuracy(self, accepted: np.ndarray) -> float:
        return float(rates(self._right(accepted).sum(), self.known.sum()))

    def curve(self, sweep: np.ndarray) -> Tree:
        return {
            "accuracy": [self.accuracy(accepted) for accepted in sweep],
            "gap": [acceptance_gap(accepted, *self._cells) for accepted in sweep],
        }

    def figures(self, accepted: np.ndarray) -> Tree:
        right, truth = self._right(accepted), self.y[self.known] > 0
        low, high = wilson(right.sum(), len(right))
        recalls = rates([right[truth].sum(), right[~truth].sum()], [truth.sum(), (~truth).sum()])
        gap = acceptance_gap_interval(accepted, *self._cells)
        shares = rates(*acceptance_counts(accepted, self.y, self.groups, len(self.names), "dp"))
        return {
            "accuracy": self.accuracy(accepted),
            "accuracy_low": low,
            "accuracy_high": high,
            "balanced_accuracy": recalls.mean(),
            "gap": gap.value,
            "low": gap.low,
            "high": gap.high,
            "disparate_impact": float(rates(shares.min(), shares.max())),
            "positive_rate": accepted.mean(),
        }

    def by_group(self, accepted: np.ndarray) -> list[Tree]:
        hits, totals = acceptance_counts(accepted, *self._cells)
        shares, (low, high) = rates(hits, totals), wilson(hits, totals)
        return [
            {"stratum": at[0], "name": self.names[at[1]], "rows": totals[at]}
            | {"value": shares[at], "low": low[at], "high": high[at]}
            for at in np.ndindex(hits.shape)
        ]

    def compare(self, ours: np.ndarray, theirs: np.ndarray) -> Tree:
        stratum, group = np.divmod(cells(*self._cells), len(self.names))
        changes = [
            astuple(paired_spread(ours[rows], theirs[rows], group[rows], len(self.names)))
            for rows in (stratum == each for each in range(STRATA[self.notion]))
        ]
        accuracy = Spread(np.nan, np.nan, np.nan)
        if self.known.any():
            accuracy = paired_mean(self._right(ours), self._right(theirs))
        return {"accuracy": asdict(accuracy), "gap": asdict(Spread(*np.mean(changes, axis=0)))}


def _sweep_decisions(data: Dataset, split: Split, fit: Tree) -> dict[str, np.ndarray]:
    table, parts, found = data.table.take(split.test), None, {}
    for name, sweep in fit["sweeps"].items():
        if parts != (parts := fit["models"][name]["rule"]["encoder"]):
            X = Encoder(parts).transform(table)
        found[name] = decisions([scorer_from_tree(tree) for tree in sweep["scorers"]], X)
    return found


def _suspects_csv(data: Dataset, suspects: Tree) -> str:
    import pandas as pd

    from steadfair.data.write import csv_text

    order = np.lexsort((suspects["rows"], -suspects["suspicion"]))
    rows, labels = suspects["rows"][order], data.labels
    ranked = {
        "row": data.table.lines[rows],
        "group": np.array(data.group_names)[data.groups[rows]],
        "label": np.where(data.y[rows] > 0, labels.favourable, labels.unfavourable),
        "suspicion": suspects["suspicion"][order].round(4),
    }
    return csv_text(pd.DataFrame(ranked))


def evaluate(data: Dataset, split: Split, fit: Tree, trusted: str | None, deliver: bool) -> Tree:
    """With a `trusted` column, other test rows' labels may be wrong too, so they do not count."""
    test, notion = split.test, fit["notion"]
    known = np.ones(len(test), dtype=bool) if trusted is None else data.table[trusted][test] > 0
    judge = _Judge(data.y[test], data.groups[test], known, data.group_names, notion)
    sweeps = _sweep_decisions(data, split, fit)
    accepted = {name: sweeps[name][sweep["chosen"]] for name, sweep in fit["sweeps"].items()}
    models = {tuple(run["case"].values()): run["model"] for run in fit["runs"]}

    runs, curves, groups, paired = [], [], [], []
    for run in fit["runs"]:
        case, name = {"notion": notion} | run["case"], run["model"]
        runs.append(case | judge.figures(accepted[name]) | run["figures"] | {"model_file": name})
        curves.append(case | judge.curve(sweeps[name]))
        groups += [case | each for each in judge.by_group(accepted[name])]
        for baseline in METHODS[case["method"]].baselines:
            if other := models.get((case["attack"], case["clean_share"], baseline)):
                changes = judge.compare(accepted[name], accepted[other])
                paired.append(case | {"baseline": baseline} | changes)
    details: Tree = {"curves": curves, "groups": groups, "paired": paired}
    details |= {"test_rows": len(test), "known_rows": known.sum(), "split_rows": len(split.train)}
    files: Tree = {}
    if deliver:
        best = next(run["model_file"] for run in runs if run["preferred"])
        files = {
            "final.skops": {"model": best},
            "suspects.csv": _suspects_csv(data, fit["suspects"]),
        }
        details["suspects"] = (fit["suspects"]["suspicion"] > 0.5).sum()
    return {"runs": runs, "details": details, "deliver": files}
