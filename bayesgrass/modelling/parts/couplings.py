"""How the frames of the domains are related."""

from dataclasses import dataclass

from ..spec import Coupling


@dataclass(frozen=True)
class OneFrame(Coupling):
    """One frame serves every domain."""

    shared = True


@dataclass(frozen=True)
class TwoFrames(Coupling):
    """The source and the target have a frame each. Unless ``tied``, they share nothing."""

    tied: bool = True
    shared = False


@dataclass(frozen=True)
class NearbyFrames(Coupling):
    """The frame is that of a population, from which each domain's departs by a learnt amount."""

    shared = True
    turns = True


def coupling_of(shared: bool) -> Coupling:
    return OneFrame() if shared else TwoFrames()
