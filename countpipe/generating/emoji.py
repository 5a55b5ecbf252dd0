"""Single things with names, drawn from an emoji font."""

from __future__ import annotations

import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from countpipe.data.names import canonical

DEBIAN_FONT = Path("/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf")
# Ranges of Unicode that hold single things, by the word for any of them.
_EMOJI_GROUPS = {
    "animal": [(0x1F400, 0x1F43C), (0x1F980, 0x1F9AD)],
    "plant": [(0x1F331, 0x1F344)],
    "fruit": [(0x1F348, 0x1F353), (0x1F95D, 0x1F95D), (0x1F965, 0x1F965), (0x1F96D, 0x1F96D)],
    "vegetable": [(0x1F345, 0x1F346), (0x1F951, 0x1F952), (0x1F954, 0x1F955), (0x1F966, 0x1F966), (0x1F9C4, 0x1F9C5)],
    "dish": [(0x1F354, 0x1F365), (0x1F371, 0x1F373), (0x1F956, 0x1F95B), (0x1F967, 0x1F96C)],
    "dessert": [(0x1F366, 0x1F370), (0x1F9C1, 0x1F9C1), (0x1F382, 0x1F382)],
    "drink": [(0x1F375, 0x1F37A), (0x1F37C, 0x1F37E), (0x1F943, 0x1F943), (0x1F964, 0x1F964), (0x1F9C9, 0x1F9CB)],
    "garment": [(0x1F451, 0x1F462), (0x1F97B, 0x1F97F), (0x1F9E2, 0x1F9E5), (0x1FA71, 0x1FA74)],
    "vehicle": [(0x1F680, 0x1F688), (0x1F68C, 0x1F68E), (0x1F690, 0x1F69C), (0x1F6F4, 0x1F6F6), (0x1F6F8, 0x1F6FB)],
    "instrument": [(0x1F3B7, 0x1F3BB), (0x1FA95, 0x1FA95), (0x1FA97, 0x1FA98)],
    "building": [(0x1F3E0, 0x1F3E6), (0x1F3E8, 0x1F3ED), (0x1F3EF, 0x1F3F0)],
    "tool": [(0x1F526, 0x1F52D), (0x1FA92, 0x1FA93), (0x1FA9A, 0x1FA9D), (0x1F9EF, 0x1F9F2)],
    "character": [(0x1F466, 0x1F469), (0x1F46E, 0x1F46E), (0x1F470, 0x1F483), (0x1F9D1, 0x1F9DF), (0x1F3C2, 0x1F3C4)],
    "emoticon": [(0x1F600, 0x1F614)],
    "decoration": [(0x1F380, 0x1F381), (0x1F383, 0x1F385), (0x1F388, 0x1F388), (0x1F499, 0x1F49D), (0x2B50, 0x2B50)],
    "item": [
        (0x1F3A4, 0x1F3B2), (0x1F3BE, 0x1F3C0), (0x1F3C5, 0x1F3C6), (0x1F484, 0x1F48E), (0x1F4A1, 0x1F4A1),
        (0x1F4BA, 0x1F4D9), (0x1F4DC, 0x1F4E6), (0x1F4F7, 0x1F4FC), (0x1F50B, 0x1F514), (0x1F947, 0x1F94F),
        (0x1F9E7, 0x1F9EE), (0x1F9F3, 0x1F9FF), (0x1FA80, 0x1FA86), (0x1FA90, 0x1FA91), (0x1FA99, 0x1FA99),
        (0x1FAA0, 0x1FAB6),
    ],
}  # fmt: skip


class Emoji(NamedTuple):
    name: str
    group: str
    picture: Image.Image


@cache
def emoji_in(font_file: Path) -> list[Emoji]:
    font = ImageFont.truetype(font_file, 109)  # The one size that Noto Color Emoji holds.
    found = []
    for group, ranges in _EMOJI_GROUPS.items():
        for character in (chr(code) for first, last in ranges for code in range(first, last + 1)):
            name = " ".join(unicodedata.name(character, "").lower().split(" with ")[0].split()[-2:])
            picture = Image.new("RGBA", (140, 132))
            ImageDraw.Draw(picture).text((0, 0), character, font=font, embedded_color=True)
            # A plural name is a picture of several things, which has no one count.
            if name and canonical(name) == name and not name.startswith(("and ", "of ")) and picture.getbbox():
                found.append(Emoji(name, group, picture.crop(picture.getbbox())))
    return found
