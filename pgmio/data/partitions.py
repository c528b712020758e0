"""Rows in partitions, which may be on other machines. A table in memory is one partition.

`work` is a top-level function, called as `work(partition, *args)` wherever the partition is.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

T = TypeVar("T")


class Partitions(Protocol):
    def sum(self, work: Callable[..., Sequence[Any]], *args: Any) -> Sequence[Any]:
        """Each of the numbers or arrays that `work` returns, added up in the partitions' order."""

    def derived(self, work: Callable[..., Any], *args: Any) -> "Partitions":
        """What `work` makes of each partition, kept beside it."""

    def kept(self, value: Any) -> Any:
        """A stand-in for `value` among `args`, so that it travels only once."""

    def threads(self, here: int) -> int:
        """How many threads `work` may use, if this process has `here`."""


class OnePartition(NamedTuple):
    value: Any

    def sum(self, work: Callable[..., Sequence[Any]], *args: Any) -> Sequence[Any]:
        return work(self.value, *args)

    def derived(self, work: Callable[..., Any], *args: Any) -> Partitions:
        return OnePartition(work(self.value, *args))

    def kept(self, value: Any) -> Any:
        return value

    def threads(self, here: int) -> int:
        return here


class Whole(NamedTuple):
    """All of a table's rows, as a dataset in each partition. `total` is their cases."""

    parts: Partitions
    rows: int
    total: float
    complete: bool

    def derived(self, work: Callable[..., Any], *args: Any) -> "Whole":
        return self._replace(parts=self.parts.derived(work, *args))


class Lazy(Generic[T]):
    """`make(*args)`, made once in each process that needs it. Only the recipe travels."""

    def __init__(self, make: Callable[..., T], *args: Any) -> None:
        self._make, self._args = make, args

    @cached_property
    def value(self) -> T:
        return self._make(*self._args)

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy, (self._make, *self._args)
