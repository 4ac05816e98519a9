"""A function for Numba to compile. Numba is slow to import, so that waits for the first call."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lfrig.core.compiler import Compiled


class Kernel:
    """Python and other kernels call it as they would the function.

    Args:
        function: What is compiled.
        allocates: Whether it makes arrays. Only then are references to arrays counted.
    """

    def __init__(self, function: Callable[..., object], allocates: bool) -> None:
        functools.update_wrapper(self, function)
        # Numba looks for these two names, to inline a callee.
        self.py_func = function
        self.targetoptions: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": allocates}
        self._versions: dict[bool, Compiled] = {}

    def __call__(self, *arguments: object, **named: object) -> Any:
        return self.compiled()(*arguments, **named)

    def compiled(self, from_python: bool = True) -> "Compiled":
        """Numba's function.

        Args:
            from_python: False gives one that only kernels can call, which compiles faster.
        """
        if from_python not in self._versions:
            from lfrig.core.compiler import Compiled

            # If two threads get here, both go on with the same one.
            self._versions.setdefault(from_python, Compiled(self.py_func, self.targetoptions, from_python))
        return self._versions[from_python]

    @property
    def _numba_type_(self) -> Any:
        """What Numba takes it for inside another kernel."""
        return self.compiled(from_python=False)._numba_type_
