"""How an instance counter decides. The policy is saved with the model, so editing this file changes no saved model.

Scores are OWL-ViT's logits, and sizes are in patches. A part that is None is switched off.
"""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace


class Candidates(Struct, frozen=True, kw_only=True):
    """Which patches the head is shown."""

    most: int
    score_window: float
    """A patch is a candidate if its score is this near the best one's, and above ``score_floor``."""
    score_floor: float
    spare: int
    """This many more are added from the runners-up."""
    promise_window: float
    """For a hard name: the same window for the mean of a patch's score and its best rival's."""
    likeness_window: float
    """For a hard name: how much less than the best patches another may resemble them, as a cosine."""
    likeness_score_window: float


class Presence(Struct, frozen=True, kw_only=True):
    surely_absent: float
    """Below these log odds from a name's probe, the head is not run."""
    head_share: float
    """The head's share in deciding presence, for a name that also has a probe."""


class Crowds(Struct, frozen=True, kw_only=True):
    """When many things call for tiles, and which look is believed."""

    crowded: int
    per_tile: int
    most_detail: int
    headroom: float
    """A look that is too coarse undercounts, so tiles are chosen for this many times what it expects."""
    saturated: int
    """From this count in the whole photo a patch may hold several, and ``saturated_headroom`` applies."""
    saturated_headroom: float
    worth_a_look: float
    """The expected count, doubt about presence included, from which tiles are worth their time."""
    full_share: float
    """They also are when this share of all patches are candidates."""
    surely_a_crowd: int
    far_more: float
    """The coarser look is kept if it saw this many times as many, and at least ``surely_a_crowd``."""


class Colours(Struct, frozen=True, kw_only=True):
    pixel_trust: float
    encoder_trust: float
    white_from: float
    """The brightness from which a colourless pixel is white, and not grey."""


class Surfaces(Struct, frozen=True, kw_only=True):
    """Taking the grain of a bare surface for nothing."""

    weights: tuple[float, ...]
    """Of ``objectness``, which gives log odds."""
    threshold: float
    """Finds below it are pieces of a surface, unless their score for the name reaches ``telling_score``."""
    threshold_for_guesses: float
    """The same, for finds of which the head is less than half sure."""
    telling_score: float
    featureless: float
    """A look whose best patches are below this shows no clear thing."""
    surely_bare: float
    doubtful: float
    """Between these two, the answer needs review, whichever side of the threshold it is on."""


class SmallThings(Struct, frozen=True, kw_only=True):
    """Looking closer because things are small, in a photo that has the pixels for it."""

    small: float
    wanted_size: float
    fewest: float
    spare_pixels: float
    """A closer look shows more only while a patch covers more pixels a side than this."""
    spot_zooms: tuple[float, ...]
    """How far to zoom in on one spot of what seems a bare surface, to see whether it is made of things."""
    least_spot_zoom: float
    """A featureless photo is worth this much even with no pixels to spare."""
    clear: float
    """The objectness from which finds are single things, and not clumps of them or a surface."""
    sure: float
    """The mean chance of the finds in a spot, from which they are taken as examples."""


class Handover(Struct, frozen=True, kw_only=True):
    """Giving the best finds to the point counter as examples."""

    fewest: int
    fewest_trained: int
    """For a name that the head was trained on, which it counts well until a crowd is large."""
    examples: int
    sure: float
    """The mean score of its points from which its count may be taken."""
    lead: float
    """How much surer than the head it must be for a lower count to be taken."""
    sure_alone: float
    range_width: float
    """The range reaches past both counts by this many times the less sure one's mean doubt."""


class Doubt(Struct, frozen=True, kw_only=True):
    """When an answer needs review."""

    telling_score: float
    """From this score, the encoder clearly knows the name and sees it."""
    faint_score: float
    """Below this, finds do not show that it knows a rare word."""
    rival_lead: float
    """How far an unrelated everyday name must outscore the asked one on the things counted."""
    related: float
    """Names whose vectors have this cosine may well name the same thing."""
    several: int
    weak_finds: float
    """The mean chance of ``several`` or more finds, below which they are guesses."""
    clear_colour: float
    """A thing's chance of the asked colour is clear above this, or below 1 minus this."""
    tiny: float
    disagreement: float
    """The ratio between two looks' counts, or two counters'."""


class Policy(Struct, frozen=True, kw_only=True):
    candidates: Candidates
    presence: Presence
    crowds: Crowds
    colours: Colours
    cost_of_distance: float
    """See ``from_distribution``."""
    doubt: Doubt
    surfaces: Surfaces | None = None
    small_things: SmallThings | None = None
    handover: Handover | None = None
    names_compete: bool = False
    taught: tuple[str, ...] = ()
    """Names learned from a user's own labels. The head alone decides these, as it did in training."""

    def for_name(self, name: str) -> Policy:
        if name in self.taught:
            return replace(self, surfaces=None, small_things=None, handover=None, names_compete=False)
        return self


# Models of formats 1 and 2 have no policy of their own, so what changes their counts here must never change.
FORMAT_2_POLICY = Policy(
    candidates=Candidates(
        most=4000,
        score_window=3.3,
        score_floor=-5.5,
        spare=4,
        promise_window=1.7,
        likeness_window=0.1,
        likeness_score_window=4.5,
    ),
    presence=Presence(surely_absent=-6, head_share=0.25),
    crowds=Crowds(
        crowded=20,
        per_tile=25,
        most_detail=8,
        headroom=1.3,
        saturated=100,
        saturated_headroom=2.5,
        worth_a_look=4,
        full_share=0.25,
        surely_a_crowd=30,
        far_more=1.2,
    ),
    colours=Colours(pixel_trust=7, encoder_trust=2, white_from=0.8),
    cost_of_distance=0.5,
    doubt=Doubt(
        telling_score=-2,
        faint_score=-4.5,
        rival_lead=1.5,
        related=0.5,
        several=5,
        weak_finds=0.6,
        clear_colour=0.9,
        tiny=1,
        disagreement=2,
    ),
)

NEWEST_POLICY = replace(
    FORMAT_2_POLICY,
    small_things=SmallThings(
        small=1.25, wanted_size=2, fewest=3, spare_pixels=28, spot_zooms=(4, 12), least_spot_zoom=3, clear=2, sure=0.8
    ),
    handover=Handover(fewest=15, fewest_trained=25, examples=3, sure=0.85, lead=0.1, sure_alone=0.93, range_width=1.5),
    colours=replace(FORMAT_2_POLICY.colours, white_from=0.6),
    names_compete=True,
)
"""What training assumes, and saves once ``surfaces`` has been fitted."""
