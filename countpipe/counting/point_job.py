"""Finding the things of a learned job in a photo."""

from __future__ import annotations

import math

import numpy as np

from countpipe.counting.point_examples import Described
from countpipe.counting.point_finder import Finds, Network, find_points
from countpipe.counting.point_policy import PointPolicy
from countpipe.counting.point_scales import find_at_own_scale, zoom_for_size
from countpipe.counting.slicing import slices
from countpipe.counting.views import View
from countpipe.models.point_layout import USUAL_SIZE

EXAMPLE_INPUTS = ("example_tokens", "example_colours")
"""A learned model keeps these among its weights."""


def at_size(examples: Described, working_size: float) -> Described:
    """A job's examples, telling the network how large the things are expected to be."""
    sizes = np.full((len(examples["example_colours"]), 2), math.log(working_size / USUAL_SIZE), np.float32)
    return examples | {"example_sizes": sizes}


def find_job(view: View, examples: Described, network: Network, policy: PointPolicy, fast: bool) -> Finds:
    working_size = (policy.fast if fast else policy.default).working_size
    examples = at_size(examples, working_size)

    def find(thing_size: float) -> Finds:
        return find_points(slices(view, zoom_for_size(thing_size, working_size)), examples, network)

    return find_at_own_scale(find, view.photo.size, policy, fast)
