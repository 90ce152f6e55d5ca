"""This package offers the gateway's two kinds of model as scikit-learn regressors, for plain tables."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "CosMkelmRegressor and RbfRegressor need scikit-learn. Install it with `pip install scikit-learn`, "
        "or install plantgate with its extra `sklearn`.",
        name=error.name,
    ) from error
