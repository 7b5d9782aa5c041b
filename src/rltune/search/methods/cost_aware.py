"""The default method, with a higher price on what a trial costs (after CArBO: Lee et al., 2020)."""

from typing import ClassVar

from rltune.search.methods.bayes import Bayes


class CostAware(Bayes):
    """It explores cheaply, and ends on whatever is best."""

    thrift: ClassVar[float] = 0.6
