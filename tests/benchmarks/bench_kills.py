"""Kills the real daemon 200 times, at random moments, while scans and lab entries flow.

Sped up, each estimate commits the scans too. `--speed 1` shows what a kill costs a real plant in readings.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.daemon.kills import kill_repeatedly
from tests.daemon.rig import kiln_gateway


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--speed", type=float, default=60)
    options = parser.parse_args()
    kills, pace = options.kills, {"speed": options.speed, "period": max(options.speed / 3, 0.5)}
    storage = {"backups": 2, "backup_every": "1h"}
    with TemporaryDirectory() as folder, kiln_gateway(Path(folder), storage=storage, **pace) as gateway:
        toll = kill_repeatedly(gateway, kills, longest=1.5)
    print(f"{kills} kills, {len(toll.acknowledged):,} results acknowledged: {len(toll.lost)} lost, target 0")
    print(f"damage found: {toll.damage or 'none'}")
    print(f"readings lost at a kill: at most {max(toll.unstored):.1f} s, target 10")
    return bool(toll.lost or toll.damage or max(toll.unstored) > 10)


if __name__ == "__main__":
    sys.exit(main())
