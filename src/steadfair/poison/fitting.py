"""Every model of a poison study for one seed and notion. No test row is read here."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from steadfair.core.errors import InputError
from steadfair.core.scorers import scorer_from_tree, scorer_to_tree
from steadfair.core.store import Tree
from steadfair.data.dataset import Dataset
from steadfair.data.encoder import Encoder
from steadfair.data.splits import Split
from steadfair.models.rules import model_tree, own_rule
from steadfair.poison import cases
from steadfair.poison.choice import preferred
from steadfair.poison.methods import METHODS
from steadfair.poison.problem import ROBUSTNESS, Problem, Scaling, steps_for
from steadfair.poison.sweep import decisions
from steadfair.poison.training import SWEEPS, cross_validate

# A sweep's curve ends at this training gap. Heavier weights add only noise to the figure.
_CURVE_END = 0.02


class _Fitter:
    def __init__(self, data: Dataset, split: Split, settings: Tree) -> None:
        self.data, self.split, self.settings = data, split, settings
        self.models: dict[str, Tree] = {}
        self.sweeps: dict[str, Tree] = {}
        self.suspects: Tree | None = None
        self._validated: dict[str, np.ndarray] = {}

    def _problem(self, division: cases.Division, encoder: Encoder) -> Problem:
        settings = self.settings
        train = cases.encoded(self.data, encoder, division.train)
        return Problem(
            train,
            cases.encoded(self.data, encoder, division.clean),
            Scaling.of(train.X),
            len(self.data.group_names),
            settings["notion"],
            settings["max_gap"],
            tuple(settings["hidden"]),
            steps_for(settings["steps"], train.y),
            ROBUSTNESS if settings["robustness"] is None else settings["robustness"],
            self.split.seed,
        )

    def _name(self, method: str, attack: str, division: cases.Division) -> str:
        """A name holds only what the model depends on, so that cases share equal models."""
        notion, traits = self.settings["notion"], METHODS[method]
        parts = [notion, method]
        if self.settings["trusted"] is None:
            if traits.reads_labels or notion != "dp":
                parts.append(attack)
            if traits.reads_clean or len(division.train) < len(self.split.train):
                parts.append(f"clean{division.share}")
        return "-".join(parts)

    def _train(
        self, name: str, method: str, problem: Problem, encoder: Encoder, flipped: np.ndarray
    ) -> np.ndarray | None:
        """Record a method's sweep and its chosen model. Returns the sweep's suspicion."""
        sweep = SWEEPS[method](problem)
        place = sweep.choose(problem.max_gap)
        if np.isnan(sweep.gaps[place]):
            raise InputError(
                f"Notion {problem.notion!r} compares groups among the training rows with one "
                "label, and fewer than two groups have any. Use more rows, or notion 'dp'."
            )
        figures = {
            "train_gap": sweep.gaps[place],
            "bound_met": sweep.gaps[place] <= problem.max_gap,
            "constant": sweep.constant[place],
            "weight": sweep.weights[place],
            "reliance": np.nan if sweep.reliance is None else sweep.reliance,
            "flips_found": np.nan,
        }
        if sweep.suspicion is not None and len(flipped):
            suspects = np.argsort(-sweep.suspicion, kind="stable")[: len(flipped)]
            figures["flips_found"] = np.isin(suspects, flipped).mean()
        about = {"study": "poison", "target": self.data.about["target"], "seed": problem.seed}
        about |= {"method": method, "notion": problem.notion, "weight": float(figures["weight"])}
        self.models[name] = model_tree(
            own_rule(encoder, sweep.scorers[place]), self.data.labels, about
        )
        last = max(place, sweep.choose(_CURVE_END))
        scorers = [scorer_to_tree(scorer) for scorer in sweep.scorers[: last + 1]]
        self.sweeps[name] = {"scorers": scorers, "chosen": place, "figures": figures}
        if METHODS[method].reads_clean:
            self._validated[name] = cross_validate(method, problem, place, self.settings["folds"])
        return sweep.suspicion

    def _validation(self, name: str, problem: Problem) -> np.ndarray:
        """Whether each clean row is decided rightly, by a model that did not learn from it."""
        accepted = self._validated.get(name)
        if accepted is None:
            scorer = scorer_from_tree(self.models[name]["rule"]["scorer"])
            accepted = decisions([scorer], problem.clean.X)[0]
        return accepted == (problem.clean.y > 0)

    def runs(self, division: cases.Division, tick: Callable[[], None]) -> list[Tree]:
        data, attacks, methods = self.data, self.settings["attacks"], self.settings["methods"]
        encoder = Encoder.fit(data.table.take(division.train), data.inputs, data.encoding)
        honest = self._problem(division, encoder)
        # All the attacks come first, so that a mistake in one is reported at once.
        flips = {
            attack["name"]: cases.flips(attack, data, division.train, honest.train, honest.seed)
            for attack in attacks
        }
        runs, right = [], {method: np.zeros(len(honest.clean)) for method in methods}
        for (attack, flipped), method in product(flips.items(), methods):
            name = self._name(method, attack, division)
            if name not in self.models:
                problem = replace(honest, train=honest.train.flip(flipped))
                suspicion = self._train(name, method, problem, encoder, flipped)
                if suspicion is not None and self.settings["trusted"] is not None:
                    self.suspects = {"rows": division.train, "suspicion": suspicion}
            validation = self._validation(name, honest)
            right[method] += validation / len(flips)
            case = {"attack": attack, "clean_share": division.share, "method": method}
            figures = self.sweeps[name]["figures"] | {
                "validation_accuracy": validation.mean(),
                "train_rows": len(division.train),
                "clean_rows": len(division.clean),
                "flipped_rows": len(flipped),
            }
            runs.append({"case": case, "figures": figures, "model": name})
            tick()
        failed = {
            run["case"]["method"]
            for run in runs
            if run["figures"]["constant"] or not run["figures"]["bound_met"]
        }
        best = preferred(right, set(methods) - failed)
        for run in runs:
            run["figures"]["preferred"] = run["case"]["method"] == best
        return runs


def fit(data: Dataset, split: Split, settings: Tree, progress: Callable[[int, int], None]) -> Tree:
    if settings["trusted"] is None:
        divisions = [cases.simulated(split, share) for share in settings["clean_shares"]]
    else:
        divisions = [cases.marked(data, split, settings["trusted"])]
    total = len(divisions) * len(settings["attacks"]) * len(settings["methods"])
    fitter, done = _Fitter(data, split, settings), iter(range(1, total + 1))
    runs = [
        run
        for division in divisions
        for run in fitter.runs(division, lambda: progress(next(done), total))
    ]
    return {
        "notion": settings["notion"],
        "runs": runs,
        "models": fitter.models,
        "sweeps": fitter.sweeps,
        "suspects": fitter.suspects,
    }
