"""Tables in a terminal."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """A file's or an object's name may hold a terminal's control codes."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(printable(str(value)) for value in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)
