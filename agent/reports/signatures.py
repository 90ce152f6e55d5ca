"""This module keeps commands from overwriting a user's own file that has the name of one of their outputs.

A signature is a run of bytes that appears near the start of every output of one kind.
"""

from pathlib import Path

from agent.errors import InputError

_SEARCHED_BYTES = 65_536

ESTIMATES = b"sampled_at,lab,estimate,"
FRONT = b"neurons,nrmse"
SCORES = b"model,mae,rmse,"
REPORT = b'<link rel="icon" href="data:,">'
PERFORMANCE_REPORT = b": how well did the estimates do?</title>"
PERFORMANCE_FIGURES = b'"estimates_pruned_until":'
CHART = b'<svg class="chart" role="img"'
BUNDLE = b"manifest.json"


def check_replaceable(path: Path, signature: bytes) -> None:
    """Refuse a file that holds something other than earlier output of the same kind, which has `signature` early on."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        beginning = file.read(_SEARCHED_BYTES)
    if beginning and signature not in beginning:
        raise InputError(f"{path} exists, and is not this command's earlier output. Move it, or write somewhere else.")
