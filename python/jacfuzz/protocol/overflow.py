"""A query that says whether finite numbers have given an infinite one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._cases import Doubles
from .query import Query, theirs


class WatchingForOverflow(Query):
    def _call(self, step: Callable[..., Any], point: Doubles, directions: list[Doubles]) -> Any:
        call, watch = super()._call, self.framework.parts.precision.watch_for_overflow
        results, self.further_fields["overflowed"] = theirs(
            watch, lambda: call(step, point, directions)
        )
        return results
