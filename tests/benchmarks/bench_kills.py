"""Kills the real daemon 200 times, at random moments, while scans and lab entries flow."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.daemon.kills import kill_repeatedly
from tests.daemon.rig import kiln_gateway


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    kills = parser.parse_args().kills
    storage = {"backups": 2, "backup_every": "1h"}
    with TemporaryDirectory() as folder, kiln_gateway(Path(folder), storage=storage) as gateway:
        toll = kill_repeatedly(gateway, kills, longest=1.5)
    print(f"{kills} kills, {len(toll.acknowledged):,} results acknowledged: {len(toll.lost)} lost, target 0")
    print(f"damage found: {toll.damage or 'none'}")
    print(f"readings lost at a kill: at most {max(toll.unstored):.1f} s, target 10")
    return bool(toll.lost or toll.damage or max(toll.unstored) > 10)


if __name__ == "__main__":
    sys.exit(main())
