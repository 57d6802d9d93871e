"""What an audit did not judge, and signs of a mistake in its table."""

from collections import Counter
from collections.abc import Iterator, Sequence

from steadfair.audit.result import AttributeAudit
from steadfair.core.errors import listing
from steadfair.data.text import MISSING, canonical
from steadfair.metrics.checks import Limits
from steadfair.metrics.events import SWAPPED_IN, SWAPPED_OUT
from steadfair.metrics.gate import Release


def unlimited(limits: Limits, has_old: bool) -> Iterator[str]:
    figures = {
        "the flip gap": has_old and limits.max_gap is None,
        "each group's own flip rate": has_old and limits.max_flip_rate is None,
        "how low the acceptance ratio is": limits.min_ratio is None,
    }
    if names := [name for name, free in figures.items() if free]:
        yield f"No limit was set on {', or on '.join(names)}."
    if not has_old:
        yield "There is no old model, so nothing was compared with one."
    elif limits.cost_ratio is None:
        yield "No cost ratio was given, so errors were counted and not priced."
    if has_old and limits.max_ratio_drop == 1:
        yield "The guard on a falling acceptance ratio was turned off."


def notes(attributes: Sequence[AttributeAudit], release: Release, unlabelled: int) -> Iterator[str]:
    for attribute in attributes:
        by = f" by {attribute.name}" if len(attributes) > 1 else ""
        if rows := attribute.rows_without_group:
            small = " large enough" if attribute.small_groups else ""
            yield f"Rows with no group{small}{by}, left out of the figures: {rows:,}."
        bare = {group.name: group.name.casefold().rstrip(".,;:") for group in attribute.groups}
        times = Counter(bare.values())
        if alike := [name for name, key in bare.items() if times[key] > 1]:
            yield f"The groups {listing(alike)} differ only in punctuation, and were kept apart."
        if blank := [name for name in bare if canonical(name) in MISSING]:
            yield f"{listing(blank)}{by} is taken as a group. If it is none, list it as `missing`."
    if unlabelled:
        yield (
            f"Rows with no label, left out of the flips and the accuracy: {unlabelled:,}. If "
            "outcomes are known only for accepted people, also compare the changed decisions."
        )
    if release.has_old and not release.everyone.weight(SWAPPED_IN | SWAPPED_OUT).any():
        yield "The two models agree on every row. Check that these are the predictions of both."
