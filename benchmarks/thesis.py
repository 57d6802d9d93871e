"""Our Table 3.3 beside the published one, from the runs of the thesis's configs."""

import argparse
from pathlib import Path

import pandas as pd
from scipy.stats import t

# Table 3.3 of I. Buselli, "No Metric Is an Island" (PhD thesis, 2025), means only: accuracy and
# balanced accuracy of the old model and of the naive update, its gap, then accuracy and balanced
# accuracy under mitigation (i) and under (i) plus (ii).
PUBLISHED = {
    "linear": """
        dp german      .69 .62  .74 .63 .12    .74 .65  .73 .66
        dp arrhythmia  .67 .65  .74 .74 .14    .76 .75  .75 .74
        dp compas      .57 .53  .74 .75 .13    .60 .57  .64 .59
        dp adult       .76 .51  .81 .60 .006   .78 .54  .78 .54
        eo german      .69 .62  .74 .63 .45    .74 .64  .70 .68
        eo arrhythmia  .67 .65  .74 .74 .10    .71 .71  .72 .73
        eo compas      .60 .56  .75 .75 .15    .67 .64  .67 .63
        eo adult       .76 .51  .81 .60 .006   .78 .54  .78 .54""",
    "gaussian": """
        dp german      .69 .62  .74 .63 .12    .74 .65  .73 .66
        dp arrhythmia  .68 .65  .73 .73 .33    .76 .75  .75 .75
        dp compas      .60 .55  .75 .76 .10    .65 .60  .66 .62
        dp adult       .76 .51  .81 .61 .007   .78 .55  .78 .55
        eo german      .69 .62  .74 .63 .45    .74 .65  .73 .66
        eo arrhythmia  .68 .65  .73 .73 .10    .76 .75  .72 .72
        eo compas      .60 .55  .75 .76 .13    .65 .60  .66 .62
        eo adult       .76 .51  .81 .61 .0003  .77 .53  .78 .55""",
    "linear-to-gaussian": """
        dp german      .69 .62  .74 .63 .12    .74 .63  .74 .66
        dp arrhythmia  .67 .65  .73 .73 .31    .72 .73  .72 .73
        dp compas      .57 .53  .75 .76 .12    .65 .62  .66 .62
        dp adult       .76 .51  .81 .61 .007   .78 .54  .78 .54
        eo german      .69 .62  .74 .63 .53    .73 .63  .70 .69
        eo arrhythmia  .67 .65  .68 .70 .02    .68 .66  .68 .66
        eo compas      .57 .53  .75 .76 .15    .65 .62  .66 .62
        eo adult       .76 .51  .81 .61 .001   .77 .53  .78 .54""",
}
METHODS = ("old", "naive", "tuned", "weighted")


def mean(values: pd.Series, sign: str = "") -> str:
    """With the half-width of its 95% interval over the seeds."""
    half = t.ppf(0.975, values.count() - 1) * values.sem()
    return f"{values.mean():{sign}.3f}±{half:.3f}".replace("0.", ".")


def table(heads: list[str], rows: list[list[str]]) -> str:
    lines = [["Notion", "Data", *heads], ["---"] * (2 + len(heads)), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def scenario(name: str, runs: pd.DataFrame) -> str:
    scores, gaps = [], []
    for line in PUBLISHED[name].strip().splitlines():
        notion, dataset, *figures = line.split()
        published_gap = figures.pop(4)
        part = runs[(runs.notion == notion) & (runs.dataset == dataset)]
        ours = {method: part[part.method == method].set_index("seed") for method in METHODS}
        scores.append([notion, dataset])
        for method, accuracy, balanced in zip(METHODS, figures[::2], figures[1::2], strict=True):
            own = ours[method]
            scores[-1].append(
                f"{mean(own.accuracy)} / {mean(own.balanced_accuracy)} ({accuracy} / {balanced})"
            )
        gaps.append([notion, dataset, published_gap])
        for method in METHODS[1:]:
            chance = f"{ours[method].chance.mean():.3f}".removeprefix("0")
            gaps[-1].append(f"{mean(ours[method].unfair_regression)} [{chance}]")
        gaps[-1].append(
            mean(ours["weighted"].unfair_regression - ours["naive"].unfair_regression, "+")
        )
    undefined = runs.unfair_regression[runs.method != "old"].isna().sum()
    return "\n\n".join(
        [
            f"### {name}",
            f"{runs.seed.nunique()} seeds. Undefined gaps, left out of the means: {undefined}. "
            f"Candidates that did not converge: {runs.unconverged_candidates.sum():,.0f}.",
            table([f"`{method}`" for method in METHODS], scores),
            table(["Published gap", "`naive`", "`tuned`", "`weighted`", "Change"], gaps),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = [Path("results/thesis-linear"), Path("results/thesis-gaussian")]
    parser.add_argument("outputs", nargs="*", type=Path, default=default, help="results folders")
    outputs = parser.parse_args().outputs
    files = [folder / name / "runs.csv" for name in PUBLISHED for folder in outputs]
    found = [file for file in files if file.is_file()]
    if not found:
        parser.error("no results there. Run config/thesis-linear.yaml or its kin first")
    print("\n\n".join(scenario(file.parent.name, pd.read_csv(file)) for file in found))


if __name__ == "__main__":
    main()
