"""What stands in the way of a joint model, in words."""

from collections.abc import Mapping, Sequence

from steadfair.joint.settings import FIGURES


def _and(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def conflict(obstacles: Sequence[str], frees: Mapping[str, float]) -> str:
    """`frees` holds each limit whose removal clears every obstacle, and the value it then needs."""
    names = [f"the {FIGURES[key]}" for key in frees]
    others = [each for each in obstacles if each not in names]
    if not frees:
        return f"In validation it misses {_and(obstacles)}. Dropping one limit is not enough."
    if len(frees) > 1:
        found = f"The limits on {_and(names)} conflict."
    elif others:
        found = f"The limit on {names[0]} conflicts with {others[0]}."
    else:
        found = f"The limit on {names[0]} is out of reach."
    ways = " or ".join(f"{key} to {needs:.3f}" for key, needs in frees.items())
    return f"{found} Loosening {ways} resolves it in validation."
