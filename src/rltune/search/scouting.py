"""Which of the learners that train side by side deserve a core."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rltune.search.curves import Curve

_SETTLED = 3  # it has not gained since this many times less cost; plateaus are often false
_SETTLED_EARLY = 16  # the same, before it has had the steps of plain training
_SHARE_OF_ONE_CORE = 1 / 3  # of the leader's cost, for a contender that has to take turns with it
_CLEAR_LEAD, _FAR_BEHIND = 0.05, 0.25  # of the leader's gain


@dataclass(frozen=True, eq=False)
class Scout:
    """A learner that may become the result."""

    name: str
    cost: float  # so far, in the budget's unit
    judged_from: float  # the cost before which it is too young to be given up
    curve: Curve | None  # None before its first validation
    family: str  # the learner that it or its parent was forked from, or else itself
    is_early: bool = False  # short of the steps that plain training has, so a plateau is suspect
    succeeds: str | None = None  # the parent whose place it has, unless it falls clearly behind


class Field:
    """The scouts that have not failed, the anchor first, with `left` still to spend on each."""

    def __init__(self, scouts: Sequence[Scout], left: float) -> None:
        self.entered, self._left = scouts, left
        self.scouts = _with_successors(scouts)
        curves = {scout: scout.curve for scout in self.scouts if scout.curve}
        # Sorting is stable, so the older of two equals leads.
        self._curves = dict(sorted(curves.items(), key=lambda item: -item[1].level))
        self.ranked = list(self._curves)

    @property
    def leader(self) -> Scout | None:
        return self.ranked[0] if self.ranked else None

    @property
    def favourite(self) -> Scout | None:
        """The oldest that is about as good as the leader, so that no change is kept for luck."""
        return self._oldest_within(_CLEAR_LEAD)

    @property
    def young(self) -> list[Scout]:
        """Those that have not had their chance yet."""
        return [scout for scout in self.scouts if self._is_young(scout)]

    @property
    def has_learned(self) -> bool:
        return any(curve.has_learned for curve in self._curves.values())

    @property
    def is_rising(self) -> bool:
        return self.has_learned and self._curves[self.ranked[0]].is_rising()

    @property
    def has_stalled(self) -> bool:
        """Whether whoever would get a second core only creeps, so that a new kind promises more."""
        contenders = self.contenders()
        creeping = map(self._creeps, contenders[1:] or contenders)
        return self.has_learned and not self.young and all(creeping)

    @property
    def testbed(self) -> Scout | None:
        """Whose config a change in kind is tried on: the oldest that is not far behind."""
        return self._oldest_within(_FAR_BEHIND)

    @property
    def has_settled(self) -> bool:
        """Whether more training has stopped helping the leader."""
        return bool(self.ranked) and self._is_settled(self.ranked[0])

    def worth_a_core(self, cores: int) -> list[Scout]:
        """The scouts that should train on, the most urgent first."""
        rising = [scout for scout in self.contenders() if not self._is_settled(scout)]
        rising.sort(key=lambda x: x is not self.leader and self._creeps(x))
        if cores == 1 and rising:
            share = _SHARE_OF_ONE_CORE * rising[0].cost
            rising.sort(key=lambda scout: scout.cost >= share)
        if cores > 1 and (owed := self._owed()):
            rising = [*(x for x in rising if x is self.leader), *owed, *rising]
        if self.scouts and not self.has_learned:
            # Reward may yet be found by the config as given, which gets as much as all the others.
            anchor, *others = self.scouts
            if cores > 1 or anchor.cost <= sum(scout.cost for scout in others):
                rising.append(anchor)
        return list(dict.fromkeys(self.young + rising))

    def contenders(self) -> list[Scout]:
        """The leader, and those that might yet pass it, best first."""
        return [scout for scout in self.ranked if not self._is_clearly_behind(scout)]

    def heir_of(self, name: str) -> str:
        """The successor that trains in this scout's place, or else the scout itself."""
        if any(scout.name == name for scout in self.scouts):
            return name
        return next((scout.name for scout in self.scouts if scout.succeeds == name), name)

    def steady(self, finishers: Collection[str]) -> list[str]:
        """Cooling can cost a learner that still rises, so these finishers go without.

        They are those that stand for plain training, and the eldest of the leader's line if
        another of it cools.
        """
        scouts = [x for x in self.scouts if x.name in finishers]
        names = [x.name for x in scouts if x.is_early and x.curve and x.curve.is_rising()]
        if self.is_rising:
            line = [x.name for x in scouts if x.family == self.ranked[0].family]
            names += line[:1] if len(line) > 1 else []
        return list(dict.fromkeys(names))

    def least_tried(self) -> list[Scout]:
        """For when nothing rises any more: all scouts, as each one's plateau may be false."""
        return sorted(self.scouts, key=lambda scout: scout.cost)

    def is_at_ceiling(self, threshold: float) -> bool:
        """Whether unrelated learners get one solving score in every episode, and keep to it."""
        families = set()
        for scout, curve in self._curves.items():
            later = curve.scores.between(curve.cost / 2, curve.cost)
            steady = len(later) >= 3 and not curve.error and min(later) == max(later)
            if steady and later[0] == self._curves[self.ranked[0]].level >= threshold:
                families.add(scout.family)
        return len(families) > 1

    def _owed(self) -> list[Scout]:
        """Those that stand for plain training, however far behind, for as long as that pays.

        A slow start or a plateau often ends in a jump that no line foresees, and a newcomer
        seldom catches a leader that still gains.
        """
        early = [x for x in self.ranked if x.is_early]
        if not self.has_learned:
            return early if any(self._curves[x].is_rising() for x in early) else []
        if self._is_level:
            return []
        return [x for x in early if not (self._curves[x].has_learned and self._is_settled(x))]

    @property
    def _is_level(self) -> bool:
        return self._curves[self.ranked[0]].is_level

    def _is_young(self, scout: Scout) -> bool:
        return scout.cost < scout.judged_from or not scout.curve

    def _is_settled(self, scout: Scout) -> bool:
        if self._is_young(scout):
            return False
        curve = self._curves[scout]
        # A score that does not move at all is at some cap of the task's.
        suspect = scout.is_early and curve.has_learned and curve.scores.noise > 0
        return curve.has_stopped(_SETTLED_EARLY if suspect else _SETTLED)

    def _creeps(self, scout: Scout) -> bool:
        curve = self._curves[scout]
        if not scout.is_early:
            return curve.has_slowed()
        return self._is_level and (scout is self.leader or not curve.is_rising())

    def _is_clearly_behind(self, scout: Scout) -> bool:
        leader = self.ranked[0]
        if scout is leader or self._is_young(scout) or not self.has_learned:
            return False
        if scout.family == leader.family and not self._is_young(leader):
            return self._trails(scout)
        return self._curves[scout].reach(self._left) < self._curves[leader].level

    def _oldest_within(self, share: float) -> Scout | None:
        return next((x for x in self.scouts if x.curve and not self._trails(x, share)), None)

    def _trails(self, scout: Scout, share: float = _CLEAR_LEAD) -> bool:
        return _is_below(self._curves[scout], self._curves[self.ranked[0]], share)


def _with_successors(entered: Sequence[Scout]) -> list[Scout]:
    """Puts each successor in its parent's place, so that the two do not split a budget."""
    scouts = {scout.name: scout for scout in entered}
    for fork in entered:
        parent = scouts.get(fork.succeeds or "")
        if not parent or parent.cost > fork.cost:  # it has taken its place back
            continue
        judged = fork.cost >= fork.judged_from
        if not (judged and fork.curve and parent.curve and _is_below(fork.curve, parent.curve)):
            scouts[parent.name] = scouts.pop(fork.name)
    return list(scouts.values())


def _is_below(own: Curve, other: Curve, share: float = _CLEAR_LEAD) -> bool:
    noise = 2 * math.hypot(own.uncertainty, other.uncertainty)
    return other.level - own.level > share * abs(other.gain) + noise
