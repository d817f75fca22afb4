"""Figures as they are shown."""


def percent(value: float | None) -> str:
    """A score from 0 to 1 in points; a dash where there was nothing to score."""
    return "-" if value is None else f"{100 * value:.1f}"
