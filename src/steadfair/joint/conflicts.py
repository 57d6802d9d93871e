"""What stands in the way of a joint model, in words."""

from collections.abc import Mapping, Sequence

from steadfair.joint.search import Loosened, Validation
from steadfair.joint.settings import FIGURES, NO_GAIN
from steadfair.models.bounds import Kind


def _each(words: Sequence[str]) -> str:
    named = [f"the {word}" for word in words]
    return " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))


def _blocked(obstacles: Sequence[str], frees: Mapping[Kind, float]) -> str:
    """`frees` holds each limit whose loosening clears every obstacle, and the value it needs."""
    names = [FIGURES[key] for key in frees]
    others = [each for each in obstacles if each not in names]
    if not frees and list(obstacles) == [NO_GAIN]:
        return "In validation it does not beat the old model, even with any one limit dropped."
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


def conflict(validation: Validation, loosened: Sequence[Loosened]) -> str:
    """Empty when validation expects a pass."""
    frees = {each.limit: each.needs for each in loosened if not each.obstacles}
    found = [_blocked(validation.obstacles, frees)] if loosened else []
    if tight := [FIGURES[key] for key in validation.too_tight if key not in frees]:
        found.insert(0, f"The test rows look too few for the limit on {_each(tight)}.")
    return " ".join(found)
