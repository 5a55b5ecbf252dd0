"""Text that stays text when a terminal shows it."""


def printable(text: str) -> str:
    """A file's or an object's name may hold a terminal's control codes."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
