"""What a kind of `require` supplies to an audit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ncfair.data.columns import Rows
from ncfair.fairness.counts.census import Census, View
from ncfair.findings import Finding


class Examiner(ABC):
    """Made from a layout and a check. It is pickled, and `gather` runs on several threads."""

    # The axes that it will ask the census for, and the further nodes that `gather` reads.
    views: Sequence[View] = ()
    nodes: Sequence[int] = ()
    needs_largest_distance = False

    def gather(self, rows: Rows) -> Any:
        """What counts cannot hold. Results add up with `+` in any order."""
        return ()

    @abstractmethod
    def findings(self, census: Census, gathered: Any) -> list[Finding]: ...
