"""This package is plantgate's Python API, a thin layer over the code that the commands use.

Each name is imported on first use, so `import plantgate` is quick and needs neither pandas nor scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent.errors import InputError as InputError
    from agent.errors import PlantgateError as PlantgateError

# This gives the module that defines each public name. Type checkers read the imports above in its place.
_MODULE_OF = {
    "InputError": "agent.errors",
    "PlantgateError": "agent.errors",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULE_OF)

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'plantgate' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULE_OF[name]), name)

    def __dir__():
        return list(_MODULE_OF)
