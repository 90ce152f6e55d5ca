"""This module is the child process that runs the backtest of one target for `parallel_runs`.

It reads one pickled task. It answers with fractions of progress, and then with the output or an exception.
If its parent dies, its next answer fails and it ends.
"""

import pickle
import sys
import traceback

from agent.child_process import read_frame, write_frame
from agent.errors import PlantgateError


def _send(message: object) -> None:
    write_frame(sys.stdout.buffer, pickle.dumps(message))


def _main() -> None:
    try:
        task = pickle.loads(read_frame(sys.stdin.buffer) or b"")
        _send(task.run(_send))
    except PlantgateError as error:
        _send(error)
    except Exception:
        _send(RuntimeError(f"A backtest failed in its child process:\n{traceback.format_exc()}"))


if __name__ == "__main__":
    _main()
