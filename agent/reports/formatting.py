"""This module formats numbers, times, model names and specifications for people to read. It does not import NumPy."""

import math

DASH = "–"
_MODEL_NAMES = {
    "last_lab": "last lab result",
    "linear": "linear model",
    "cos_mkelm": "COS-MKELM",
    "kelm_bent": "COS-MKELM, bent scale",
    "kelm_coarse": "COS-MKELM, coarse spans",
    "lab_trend": "lab trend",
    "rbf": "RBF network",
    "tcn": "bundle",
    "sister": "sister plant",
    "own_blend": "blend without the sister",
}


def number(value: float | None, scale: float | None = None) -> str:
    """Format a value to three significant figures, or to a tenth of `scale`, such as an interval's width, if given."""
    if value is None or not math.isfinite(value):
        return DASH
    resolution = scale / 10 if scale and math.isfinite(scale) else abs(value) / 100
    if not resolution:
        return "0"
    decimals = max(0, -math.floor(math.log10(abs(resolution))))
    return f"{value:.3g}" if decimals > 8 or abs(value) >= 1e12 else f"{value:z.{decimals}f}"


def percent(share: float | None) -> str:
    return DASH if share is None or not math.isfinite(share) else f"{share:z.0%}"


def model_name(name: str) -> str:
    """Return the name under which a model is shown."""
    return _MODEL_NAMES.get(name, name)


def limits(spec: tuple[float | None, float | None] | None) -> tuple[float | None, float | None]:
    """Return a specification's two limits, with None for one that is absent or infinite."""
    low, high = (limit if limit is not None and math.isfinite(limit) else None for limit in spec or (None, None))
    return low, high


def specification(spec: tuple[float | None, float | None] | None) -> str:
    """Word a specification, as in "0.5 to 1.5" or "at most 2". It is empty if there are no limits."""
    low, high = limits(spec)
    if low is None:
        return "" if high is None else f"at most {high:g}"
    return f"at least {low:g}" if high is None else f"{low:g} to {high:g}"
