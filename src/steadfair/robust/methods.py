"""The methods on offer. A new one is one entry of `METHODS`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    robust: bool  # trains at the attacker's radius rather than at 0
    fair: bool  # bounds the gap, at the radius that it trains at
    baselines: tuple[str, ...]  # what the report compares it with


METHODS = {
    "erm": Method(robust=False, fair=False, baselines=()),
    "rerm": Method(robust=True, fair=False, baselines=("erm",)),
    "ferm": Method(robust=False, fair=True, baselines=("erm",)),
    "rferm": Method(robust=True, fair=True, baselines=("erm", "rerm", "ferm")),
}
