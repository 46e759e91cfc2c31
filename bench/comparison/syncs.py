"""How long DueMQ's log waited for the disk, from the broker's own histogram. It tells a stall of
the disk from one of the broker."""

import json
import math
import operator
from bisect import bisect_left
from itertools import accumulate

from comparison import remoting
from comparison.systems import Server


class Syncs:
    """Those of a broker from now on."""

    def __init__(self, server: Server) -> None:
        self._server = server
        _, self._before = self._histogram()

    def _histogram(self) -> tuple[list[int], list[int]]:
        syncs = json.loads(self._server.call(remoting.RATES).body)["histograms"]["syncs"]
        return syncs["boundsUs"], syncs["buckets"]

    def bound_ms(self, share: float = 1) -> float:
        """The upper bound of the bucket within which that share of them ended."""
        bounds_us, counts = self._histogram()
        totals = list(accumulate(map(operator.sub, counts, self._before)))
        return [*bounds_us, math.inf][bisect_left(totals, share * totals[-1])] / 1000
