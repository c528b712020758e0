"""What runs on a worker. Calls and answers travel as bytes, which the scheduler need not open."""

import io
import pickle
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from pgmio.core import VERSION, events
from pgmio.core.errors import PgmioError


class ClusterError(PgmioError):
    """A Dask cluster cannot be reached, or cannot do the work."""

    code = "cluster"


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, pa.RecordBatch):
            return NotImplemented
        # Arrow's own pickle of a slice holds the whole table that it was cut from.
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, value.schema) as stream:
            stream.write(value)
        return _batch_from, (sink.getvalue(),)


def _batch_from(content: pa.Buffer) -> pa.RecordBatch:
    return pa.ipc.open_stream(content).read_next_batch()


def packed(value: Any) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream, protocol=5).dump(value)
    return stream.getvalue()


class Slot(NamedTuple):
    """Stands among a call's arguments for a value that the workers hold."""

    position: int


class Held:
    """A value that stays on a worker. Dask moves work to data only if it knows the data's size."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @cached_property
    def _size(self) -> int:
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(self.value, protocol=5, buffer_callback=buffers.append)
        return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)

    def __sizeof__(self) -> int:
        return self._size


def other_version(worker: str, theirs: object, ours: str) -> ClusterError:
    has = "has no pgmio" if theirs is None else f"has pgmio {theirs}"
    message = f"{has}, and this is {ours}; install the same version there"
    return ClusterError(message, worker, "other-version")


def _result(version: str, call: bytes, held: Sequence[Any]) -> Any:
    if version != VERSION:  # a worker may join after the others were checked
        raise other_version("a worker", VERSION, version)
    work: Callable[..., Any]
    work, args = pickle.loads(call)
    values = [own.value if isinstance(own, Held) else own for own in held]
    return work(*(values[arg.position] if isinstance(arg, Slot) else arg for arg in args))


def hold(version: str, call: bytes, *held: Any) -> Held:
    return Held(_result(version, call, held))


def answer(version: str, call: bytes, *held: Any) -> bytes:
    """The result, and the warnings on the way to it."""
    with events.collecting() as notices:
        result = _result(version, call, held)
    return packed((result, notices))


def itself(value: Any) -> Any:
    return value
