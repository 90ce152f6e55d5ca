"""This package is plantgate's Python API, a thin layer over the code that the commands use.

Each name is imported on first use, so `import plantgate` is quick and needs neither pandas nor scikit-learn.
"""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent.errors import InputError as InputError
    from agent.errors import PlantgateError as PlantgateError
    from plantgate.backtest_result import BacktestResult as BacktestResult
    from plantgate.backtesting import backtest as backtest
    from plantgate.client.gateway import Gateway as Gateway
    from plantgate.regressors.cos_mkelm_regressor import CosMkelmRegressor as CosMkelmRegressor
    from plantgate.regressors.rbf_regressor import RbfRegressor as RbfRegressor
    from plantgate.streaming.soft_sensor import SoftSensor as SoftSensor

# This gives the module that defines each public name. Type checkers read the imports above in its place.
_MODULE_OF = {
    "BacktestResult": "plantgate.backtest_result",
    "CosMkelmRegressor": "plantgate.regressors.cos_mkelm_regressor",
    "Gateway": "plantgate.client.gateway",
    "InputError": "agent.errors",
    "PlantgateError": "agent.errors",
    "RbfRegressor": "plantgate.regressors.rbf_regressor",
    "SoftSensor": "plantgate.streaming.soft_sensor",
    "backtest": "plantgate.backtesting",
}

if not TYPE_CHECKING:
    # `help` and `import *` load every name that is listed, so the regressors are listed only if they can be loaded.
    _has_sklearn = importlib.util.find_spec("sklearn") is not None
    __all__ = [name for name in _MODULE_OF if _has_sklearn or not name.endswith("Regressor")]

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'plantgate' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULE_OF[name]), name)

    def __dir__():
        return __all__
