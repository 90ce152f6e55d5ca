"""A small table as rows of text."""

import csv
import io
from pathlib import Path

from agent.tables.text import decode


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(decode(path.read_bytes(), str(path)))))
