"""The one door to numba, which is imported only when something is first compiled.

numba's cache notices a change to a kernel's own file, but not to the files of what it calls.
After editing a function that is called across files, delete the `__pycache__` folders.
"""

import sys
import threading
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, TypeVar, cast

from pgmio.core import events

F = TypeVar("F", bound=Callable[..., Any])

_portable: set[Callable[..., Any]] = set()
_twins: dict[Callable[..., Any], Any] = {}
_lock = threading.RLock()


def kernel(function: F) -> F:
    """Compile `function` on its first call. It releases the GIL, so threads can share the work."""
    numba = _numba()
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        return cast(F, numba.njit(function, **options))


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
            _twins[function] = kernel(FunctionType(function.__code__, names, function.__name__))
        return cast(F, _twins[function])


def is_loaded() -> bool:
    """Whether the price of starting numba has been paid already."""
    return "numba" in sys.modules


@cache
def _numba() -> Any:
    import numba
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        told = False

        def on_start(self, started: Any) -> None:
            ours = started.data["dispatcher"].py_func.__module__.startswith("pgmio.")
            if ours and not self.told:
                self.told = True
                events.tell("compiling kernels for this machine; later runs reuse them")

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
    return numba
