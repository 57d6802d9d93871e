"""The trade-off that a sweep traces."""

from collections.abc import Sequence

from steadfair.report.parts import Figure
from steadfair.report.style import colour, marker, panels, shared_legend
from steadfair.study.result import Sweep

_WORDS = {"unfair_regression": "flip gap"}


def sweep_figure(sweep: Sweep, run_keys: Sequence[str], x: str, y: str) -> Figure:
    """A panel for each case, and in it a curve for each method through the swept values."""
    runs, keys = sweep.runs, list(sweep.keys)
    if "rho" in run_keys:  # one radius for all: the one that the declared model was trained for
        radius = runs["train_rho"].iloc[0] if "train_rho" in keys else runs["train_rho"].max()
        runs = runs[runs["rho"] == (radius if (runs["rho"] == radius).any() else runs["rho"].max())]
    cases = ["dataset", *(key for key in run_keys if key != "method" and key not in keys)]
    shown = [key for key in cases if key in ("dataset", "rho") or runs[key].nunique() > 1]
    parts = list(runs.groupby(shown, sort=False, dropna=False))
    drawing, axes = panels(len(parts))
    x_name, y_name = (_WORDS.get(name, name).replace("_", " ") for name in (x, y))
    for panel, (case, rows) in zip(axes, parts, strict=True):
        for method, own in rows.groupby("method", sort=False):
            points = own.groupby(keys)[[x, y]]
            mean, spread = points.mean(), points.std().fillna(0)
            look = {"color": colour(str(method)), "marker": marker(str(method)), "elinewidth": 0.7}
            panel.errorbar(mean[x], mean[y], spread[y], spread[x], label=method, **look)
            same = mean.reset_index().groupby([x, y], sort=False)
            for at, values in same if len(same) > 1 else ():
                text = "; ".join(
                    ", ".join(f"{v:g}" for v in row) for row in values[keys].to_numpy()
                )
                panel.annotate(text, at, xytext=(4, 4), textcoords="offset points", size=7.5)
        named = zip(shown, case, strict=True)
        title = ", ".join(str(v) if key == "dataset" else f"{key} {v}" for key, v in named)
        panel.set(title=title, xlabel=x_name.capitalize(), ylabel=y_name.capitalize())
    shared_legend(drawing)
    swept = " and ".join(keys)
    caption = f"Each value of {swept}, on the test rows."
    if runs["seed"].nunique() > 1:
        caption += " Points are means, and bars one standard deviation over seeds."
    return Figure("sweep", drawing, caption, f"{y_name} against {x_name} for each value of {swept}")
