"""The errors that a user can act on."""


class CountpipeError(Exception):
    """Something is wrong with an input or the surroundings. The message names it and needs no traceback."""


class InputError(CountpipeError, ValueError):
    """One photo, object name or region is unusable. Other inputs can still be counted."""


def listed(problems: list[str], most: int = 20) -> str:
    """Problems as indented lines, with the number of any that do not fit."""
    rest = [f"... and {len(problems) - most} more"] if len(problems) > most else []
    return "".join(f"\n  {line}" for line in problems[:most] + rest)
