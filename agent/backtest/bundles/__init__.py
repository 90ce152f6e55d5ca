"""This package adds bundles to a backtest, and finds what each of them does to the blend."""
