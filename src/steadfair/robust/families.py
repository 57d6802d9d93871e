"""The model families, and the relaxations that each offers."""

from steadfair.core.errors import InputError, suggestion

RELAXATIONS = {
    "linear": ("smooth", "hinge", "linear"),
    "kernel": ("smooth", "hinge"),
    "neural": ("smooth", "hinge"),
}


def check_choices(model: str, relaxation: str, robust_bound: bool) -> None:
    """Refuse a family and relaxation that do not go together, or cannot bound the gap at ρ > 0."""
    if model not in RELAXATIONS:
        raise InputError(f"model is {model!r}. {suggestion(model, RELAXATIONS)}")
    if relaxation not in RELAXATIONS[model]:
        raise InputError(
            f"A {model} model has no relaxation {relaxation!r}. "
            + suggestion(relaxation, RELAXATIONS[model])
        )
    if relaxation == "linear" and robust_bound:
        raise InputError(
            "The radius cancels out of relaxation 'linear', so it cannot bound the gap under "
            "attack (rferm). Use 'smooth' or 'hinge', or train at radius 0 (ferm)."
        )
