"""What a parameter that counts something may be."""

from numbers import Integral


def is_count(value: object, least: int = 1) -> bool:
    """A whole number from `least` up. True is an integer to Python, but never a count."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
