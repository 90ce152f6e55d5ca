"""This package trains networks on a plant's history, compares them, and writes the bundles that a gateway serves.

dataset = exporter.load("process.csv", "lab.csv")
study = exporter.train(dataset)
study.save_bundle("kiln.bundle")
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from exporter.dataset import Dataset, load
    from exporter.experiments import compare, sweep, train
    from exporter.recipe import Recipe
    from exporter.report import save_report
    from exporter.study import Study
    from exporter.workers import Workers
    from exporter.wrapping import wrap

__all__ = ["Dataset", "Recipe", "Study", "Workers", "compare", "load", "save_report", "sweep", "train", "wrap"]

# Each name is imported on first use, so that the command can say what to install where PyTorch is missing.
_MODULES = {
    "dataset": ("Dataset", "load"),
    "recipe": ("Recipe",),
    "report": ("save_report",),
    "experiments": ("compare", "sweep", "train"),
    "study": ("Study",),
    "workers": ("Workers",),
    "wrapping": ("wrap",),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _MODULES.items():
            if name in names:
                from exporter.argument_errors import with_argument_errors

                try:
                    member = getattr(importlib.import_module(f"exporter.{module}"), name)
                except ModuleNotFoundError as error:
                    hint = f"exporter.{name} needs {error.name}. Install plantgate with its extra `export`."
                    raise ModuleNotFoundError(hint, name=error.name) from error
                return globals().setdefault(name, with_argument_errors(member))
        raise AttributeError(f"module 'exporter' has no attribute {name!r}")
