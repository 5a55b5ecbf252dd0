"""The sizes that the point counter's network and its users agree on. Counting reads them without importing torch."""

from countpipe.encoders.dino import PATCH

CELLS_PER_PATCH = 4
CELL = PATCH / CELLS_PER_PATCH
"""The pixels across one cell of the network's maps."""
USUAL_SIZE = 26
"""Sizes enter and leave the network as logarithms of pixels over this."""
SAMPLES = 11
"""An example's tokens: at 3 by 3 places in its box, their mean, and the mean of the ring around the box."""
WEAKEST_PEAK = -3.5
"""A peak of the heat map with a lower logit is not considered."""
