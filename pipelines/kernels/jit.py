"""The numba options of every kernel.

Kernels are serial and release the GIL; `pipelines.threads` runs them on blocks. That compiles
faster than `parallel=True`, is safe to call from several threads, and leaves room for progress.

Only what Python calls is a kernel. Helpers are compiled without a wrapper for Python, and not again for each constant
that they are given.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Free reordering of sums, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """numba's own loads its whole compiler first, which is half of a short command's time and needed only to compile.

    These names are private to numba, so `pyproject.toml` caps its version.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def _cached(function: F, **options: object) -> F:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = _QuickCache(function)
    return cast(F, compiled)


def kernel(function: F) -> F:
    return _cached(function, fastmath=_FAST_MATH)


def inlined(function: F) -> F:
    """A helper of kernels. Vectors stay in registers across it."""
    return cast(F, register_jitable(forceinline=True, error_model="numpy", fastmath=_FAST_MATH)(function))


def subroutine(function: F) -> F:
    """A helper that is too large to inline. It takes its caller's options."""
    return cast(F, register_jitable(function))


def borrowing_kernel(function: F) -> F:
    """A kernel that allocates nothing and counts no references, for which its threads would contend."""
    return _cached(function, _nrt=False)
