"""Reading an XML label file."""

from __future__ import annotations

from xml.etree import ElementTree

from countpipe.data.readers.folder import DatasetFolder
from countpipe.data.readers.options import DEFAULT_ENCODING
from countpipe.errors import CountpipeError


def read_xml(folder: DatasetFolder, file: str) -> ElementTree.Element:
    path, is_named = folder.root / file, folder.options.encoding != DEFAULT_ENCODING
    content = folder.text(file).encode() if is_named else path.read_bytes()
    # Only entities can make XML expand or reach other files, and no labelling tool writes them.
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise CountpipeError(f"{path} defines XML entities, which are not read")
    try:
        return ElementTree.fromstring(content.lstrip(), ElementTree.XMLParser(encoding="utf-8" if is_named else None))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        hint = "" if content.isascii() else " (if it is not UTF-8, name its encoding with --encoding)"
        raise CountpipeError(f"{path} is not valid XML: {error}{hint}") from None
