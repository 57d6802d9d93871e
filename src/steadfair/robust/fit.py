"""Fit one model. ERM, RERM and FERM are RFERM with no radius, no bound, or neither."""

import numpy as np

from steadfair.core.errors import InputError
from steadfair.core.limits import check_limit
from steadfair.robust.families import check_choices
from steadfair.robust.problem import Fit, Problem, Settings


def fit(problem: Problem, settings: Settings) -> Fit:
    bounded = problem.max_gap is not None
    check_choices(settings.model, settings.relaxation, bounded and problem.rho > 0)
    if bounded and (np.count_nonzero(problem.shares, axis=1) < 2).any():
        raise InputError(
            f"Notion {problem.notion!r} compares groups among the training rows with one label, "
            "and fewer than two groups have any. Use more rows, or notion 'dp'."
        )
    if settings.model == "neural":
        from steadfair.robust.neural import fit_neural

        return fit_neural(problem, settings)
    rows, columns = problem.X.shape
    if settings.model == "kernel":
        advice = "Use fewer `rows` or `landmarks`."
        check_limit("encoded cells", rows * min(rows, settings.landmarks), "The kernel", advice)
    else:  # the solver holds a table of columns by columns
        advice = "Use fewer inputs, `encoding: ordinal`, or a kernel or neural model."
        check_limit("columns", columns, "The encoded table", advice)
    from steadfair.robust.kernel import fit_kernel
    from steadfair.robust.linear import fit_linear

    return (fit_kernel if settings.model == "kernel" else fit_linear)(problem, settings)
