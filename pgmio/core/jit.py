"""The one door to numba, which is imported only when something is first compiled.

numba's cache notices a change to a kernel's own file, but not to the files of what it calls.
After editing a function that is called across files, delete the `__pycache__` folders.
"""

import gc
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, ClassVar, TypeVar, cast

from pgmio.core import events

F = TypeVar("F", bound=Callable[..., Any])

_MAKES_ARRAYS = frozenset(["empty", "zeros", "ones"])

_portable: set[Callable[..., Any]] = set()
_twins: dict[Callable[..., Any], Any] = {}
_lock = threading.RLock()


def kernel(function: F) -> F:
    """Compile `function` on its first call. It releases the GIL, so threads can share the work."""
    return _compile(function)


def helper(function: F) -> F:
    """A kernel that only other kernels may call, and that is quicker to compile for that."""
    return _compile(function, no_cpython_wrapper=True)


def _compile(function: F, **options: bool) -> F:
    numba = _numba()
    # Counting references to arrays is much of a small kernel's code and time. One that makes no
    # array needs none, as long as it calls nothing that returns one.
    options["_nrt"] = not _MAKES_ARRAYS.isdisjoint(function.__code__.co_names)
    options.update(nogil=True, no_cfunc_wrapper=True, no_rewrites=True)
    try:
        made = numba.njit(function, cache=True, error_model="numpy", **options)
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        made = numba.njit(function, error_model="numpy", **options)
    # Left alone, numba compiles a callee again for each constant that a caller passes to it.
    template = made.get_call_template
    made.get_call_template = lambda args, kws: template(
        tuple(map(numba.types.unliteral, args)), kws
    )
    return cast(F, made)


def inline(function: F) -> F:
    """A small helper that is compiled into its callers, so that a call costs nothing."""
    return cast(F, _numba().njit(function, inline="always", error_model="numpy"))


def portable(function: F) -> F:
    """Mark a function that stays plain Python for small work, and that `compiled` can speed up.

    Both forms give the same result, so which of them runs is only a matter of time.
    """
    _portable.add(function)
    return function


def compiled(function: F) -> F:
    """The kernel for a portable function. It calls the kernels of the portable ones it uses."""
    with _lock:
        if function not in _twins:
            names = dict(function.__globals__)
            for name in function.__code__.co_names:
                if isinstance(names.get(name), FunctionType) and names[name] in _portable:
                    names[name] = compiled(names[name])
            twin = FunctionType(function.__code__, names, function.__name__)
            _twins[function] = helper(twin) if twin.__name__.startswith("_") else kernel(twin)
        return cast(F, _twins[function])


def quickest(function: F, small: bool) -> F:
    """A portable function's kernel; or for small work the function itself, if that saves a wait."""
    return function if small and not is_ready(function) else compiled(function)


def is_ready(function: Callable[..., Any]) -> bool:
    """Whether a portable function's kernel can be had without starting numba or compiling."""
    if not is_loaded():
        return False
    twin: Any = compiled(function)
    if twin.signatures:
        return True
    module = function.__module__.rpartition(".")[2]
    folder = twin.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"{module}.{function.__name__}-*.nbi"))


def is_loaded() -> bool:
    """Whether the price of starting numba has been paid already."""
    return "numba" in sys.modules


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        """Tells of the wait once, and shortens it by a tenth by not collecting garbage."""

        told = False
        was_collecting: ClassVar[list[bool]] = []

        def on_start(self, started: Any) -> None:
            ours = started.data["dispatcher"].py_func.__module__.startswith("pgmio.")
            self.was_collecting.append(gc.isenabled())
            if ours:
                gc.disable()
            if ours and not self.told:
                self.told = True
                events.tell("compiling kernels for this machine; later runs reuse them")

        def on_end(self, ended: Any) -> None:
            if self.was_collecting and self.was_collecting.pop():
                gc.enable()

    event.register("numba:compile", Announcer())
    return numba
