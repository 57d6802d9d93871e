"""Every model on every measure, against the limits."""

from steadfair.joint.conclusion import declaring, measures
from steadfair.joint.config import JointStudy
from steadfair.report.parts import Figure
from steadfair.report.style import colour, marker, panels
from steadfair.study.result import Tables


def measures_figure(study: JointStudy, tables: Tables, dataset: str) -> Figure:
    runs, shown = declaring(study, tables.where(dataset=dataset)).runs, measures(study)
    methods = list(runs["method"].unique())
    drawing, axes = panels(len(shown), sharey=True)
    drawing.set_size_inches(drawing.get_size_inches() * [0.85, 0.65])
    for panel, (column, (name, limit, better)) in zip(axes, shown.items(), strict=True):
        for place, method in enumerate(methods):
            own = runs[runs["method"] == method]
            values = own[column].astype(float)
            ends = own[[f"{column}_low", f"{column}_high"]].iloc[0]
            low, high = (values.min(), values.max()) if len(own) > 1 else ends
            panel.plot([low, high], [place, place], color=colour(method), linewidth=1.5)
            panel.plot(values.mean(), place, color=colour(method), marker=marker(method), ms=7)
        if limit is not None:
            panel.axvline(limit, color="black", linestyle="--", linewidth=1)
        panel.set_title(f"{name.capitalize()} ({better} is better)")
        panel.set_yticks(range(len(methods)), methods)
        panel.set_ylim(len(methods) - 0.5, -0.5)
        panel.locator_params(axis="x", nbins=5)
    bars = "the range over seeds" if tables.seeds > 1 else "95% intervals"
    attack = f", under the attack {runs['attack'].iloc[0]}" * (
        len(study.cases) > 1 or not study.ships
    )
    return Figure(
        f"measures-{dataset}",
        drawing,
        f"Each model on the test rows of {dataset}{attack}. Bars are {bars}; dashes are limits.",
        f"One panel for each of {len(shown)} measures, with a row for each model.",
    )
