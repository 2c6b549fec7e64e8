"""`kernel`, the one decorator for numba code: serial, without the GIL, compiled at first use."""

from __future__ import annotations

import inspect
import pickle
import sys
from collections.abc import Callable
from functools import cached_property, update_wrapper
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast, overload

from ncfair.kernels import store

F = TypeVar("F", bound=Callable[..., Any])


class _Cache:
    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options
        self.cache_path = None

    def _key(self, signature: Any, codegen: Any) -> str:
        import numba

        function = self._function
        described = (signature, codegen.magic_tuple(), numba.__version__, sys.version)
        source = Path(inspect.getfile(function)).read_bytes()
        return f"{function.__name__}-{sha256(repr(described).encode() + source).hexdigest()[:32]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core.compiler import CompileResult

        context.refresh()
        entry = store.load(self._key(signature, context.codegen()))
        return entry and CompileResult._rebuild(context, *pickle.loads(entry))

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core.serialize import dumps

        if not result.library.has_dynamic_globals:
            store.save(self._key(signature, result.codegen), dumps(result._reduce()))


class _Kernel:
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.py_func, self.targetoptions = function, options

    @cached_property
    def _dispatcher(self) -> Any:
        from numba import njit

        dispatcher = njit(nogil=True, error_model="numpy", **self.targetoptions)(self.py_func)
        dispatcher._cache = _Cache(self.py_func, self.targetoptions)
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        return self._dispatcher._numba_type_

    def __call__(self, *args: Any) -> Any:
        return self._dispatcher(*args)


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`@kernel`, or with numba's options: `@kernel(fastmath=True)`, `@kernel(inline="always")`."""
    if function is None:
        return lambda function: _Kernel(function, options)
    return cast(Any, _Kernel(function, options))
