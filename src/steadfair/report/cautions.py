"""What limits the figures of any kind of study: its split, and rows that were left out."""

from collections.abc import Iterator

from steadfair.report.parts import StudyResult


def cautions(study: StudyResult) -> Iterator[str]:
    split = study.config["split"]
    if split["time"] and study.seeds > 1:
        yield "Every seed tests on the same latest rows, so seeds say nothing of sampling error."
    if split["person"]:
        yield (
            "Intervals count each row as independent. Where one person has many similar rows, "
            "they are too narrow."
        )
    for name in study.config["datasets"]:
        groups = study.datasets[name]["groups"]
        if any(group["rows_without_label"] for group in groups):
            shares = ", ".join(
                f"{group['name']} {missing / (missing + group['rows']):.1%}"
                for group in groups
                if (missing := group["rows_without_label"])
            )
            yield (
                f"On {name}, rows with no label were left out ({shares}). "
                "No figure describes those people."
            )
