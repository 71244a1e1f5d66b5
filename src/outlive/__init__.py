"""Fit, rank, check and extrapolate parametric survival models.

>>> import outlive as ol
>>> ol.compare("Surv(recyrs, censrec) ~ group", ol.dataset("bc")).best.model
'gengamma'
"""

from importlib import import_module
from typing import TYPE_CHECKING

from outlive.version import __version__ as __version__

if TYPE_CHECKING:
    from outlive._exports import *  # noqa: F403
else:
    # The names load on first use, so that `outlive --help` imports nothing heavy.
    def __getattr__(name: str) -> object:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(name)
        exports = import_module("outlive._exports")
        if name != "__all__" and name not in exports.__all__:
            raise AttributeError(f"module 'outlive' has no attribute {name!r}")
        globals()[name] = getattr(exports, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return ["__version__", *__getattr__("__all__")]
