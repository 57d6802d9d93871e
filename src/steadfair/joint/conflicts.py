"""What stands in the way of a joint model, in words."""

from collections.abc import Mapping, Sequence

from steadfair.joint.settings import FIGURES
from steadfair.models.bounds import Kind


def _each(words: Sequence[str]) -> str:
    named = [f"the {word}" for word in words]
    return " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))


def conflict(obstacles: Sequence[str], frees: Mapping[Kind, float]) -> str:
    """`frees` holds each limit whose loosening clears every obstacle, and the value it needs."""
    names = [FIGURES[key] for key in frees]
    others = [each for each in obstacles if each not in names]
    if not frees:
        return f"Validation stops at {_each(obstacles)}. Dropping any one limit is not enough."
    if len(frees) > 1:
        found = f"The limits on {_each(names)} conflict."
    elif others:
        found = f"The limit on {_each(names)} conflicts with {_each(others[:1])}."
    else:
        found = f"The limit on {_each(names)} is out of reach."
    ways = " or ".join(f"{key} to {needs:g}" for key, needs in frees.items())
    return f"{found} Loosening {ways} resolves it in validation."
