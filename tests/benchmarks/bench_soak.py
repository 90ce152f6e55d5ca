"""A year of the simulated kiln through the real service, store and worker, with a fault every other day.

To take minutes and not hours it has no sockets, scans once a minute, estimates once an hour, and runs each slow job
every four weeks. `--minutes 1` estimates every bin.
"""

import argparse
import logging
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from msgspec import structs

from agent.records import Reason, Scan, ScanLayout
from agent.service.requests import AddResult, CorrectResult
from agent.service.service import Service
from agent.simulator.faults import InjectedFault
from agent.simulator.instruments import Instruments
from agent.simulator.kiln import TAGS, TARGET, Kiln
from agent.simulator.playback import kiln_plant
from agent.store.rows import JobRun
from agent.store.store_reader import StoreReader
from agent.worker.job_process import JobProcess
from tests.daemon.rig import KILN_BUNDLE, START, install, unplugged

DAY = 86400
CAP = 150_000_000
FAULTS = ("outage", "dead", "frozen", "spike", "typo", "clock", "worker")
LAYOUT = ScanLayout(tuple(TAGS), ("float32",) * len(TAGS), np.ones(len(TAGS)), np.zeros(len(TAGS)))
DOWN = Reason("down", "The device does not answer.")


class Soak:
    def __init__(self, service, kiln, minutes):
        self.service, self.kiln, self.minutes = service, kiln, minutes
        self.random = np.random.default_rng(0)
        self.costs, self.yardsticks, self.statuses, self.most_disk = [], [], [], 0

    def day(self, number):
        fault = FAULTS[number // 2 % len(FAULTS)] if number % 2 and number > 3 else None
        instruments = Instruments(list(TAGS), [InjectedFault(fault or "", self.random.choice(list(TAGS)))])
        for hour in range(24):
            for _ in range(60 // self.minutes):
                self._step(fault if 6 <= hour < 9 else None, instruments)
            self.service.start_backup_if_due()
            while self.service.housekeep():
                pass
            self.most_disk = max(self.most_disk, disk_used(self.service.config.plant.data_dir))
        if number % 28 == 2 or fault == "worker":
            for kind in ("tune", "design"):
                self._job(kind, 0.05 if fault else 120 if kind == "tune" else 10)

    def _step(self, fault, instruments):
        readings, results = self.kiln.advance(self.kiln.time + 60 * self.minutes)
        shift = -7200 * (fault == "clock")
        for moment, row in zip(readings.times.tolist(), readings.values.astype(np.float32).astype(float), strict=True):
            shown = instruments.show(row, 0)[0] if fault else row
            down = DOWN if fault == "outage" else None
            self.service.add_scan(Scan("plc", moment + shift, LAYOUT, shown * np.nan if down else shown, {}, down))
        for result in results:
            typed = structs.replace(result, value=10 * result.value) if fault == "typo" else result
            row = self.service.handle(AddResult(typed, "the soak"))
            if typed is not result:
                self.service.handle(CorrectResult(row.id, "the soak", result.value))
        self.costs.append(cpu_of(self.service.advance, self.kiln.time + shift))
        self.yardsticks.append(cpu_of(yardstick))
        self.statuses += [estimate.status for estimate in self.service.take_updates().estimates]

    def _job(self, kind, seconds):
        if job := self.service.create_job(kind, TARGET, 0):
            for best in list(JobProcess(job, seconds).candidates())[-1:]:
                self.service.apply_candidate(best)
                self.service.record_run(JobRun(kind, TARGET, self.kiln.time, self.kiln.time, "done"))

    def month(self):
        cost, good = np.median(self.costs), self.statuses.count("good") / len(self.statuses)
        relative = np.median(np.divide(self.costs, self.yardsticks))
        self.costs, self.yardsticks, self.statuses = [], [], []
        return cost * 1e3, relative, good


def cpu_of(function, *arguments):
    began = time.thread_time()
    function(*arguments)
    return time.thread_time() - began


def yardstick():
    """The same small work beside each estimate, to tell a slower machine from a slower estimate."""
    values = np.arange(500.0)
    for _ in range(20):
        np.sort(values * values).mean()


def disk_used(folder):
    sizes = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            sizes += path.stat().st_size
    return sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60, choices=(1, 10, 30, 60), help="between estimates")
    logging.disable(logging.WARNING)
    minutes, kiln, process, months = parser.parse_args().minutes, Kiln(start=START, period=60), psutil.Process(), []
    with TemporaryDirectory() as folder:
        # The store ages by at most two bins for each estimate, so its periods are shortened to match.
        days = {"keep_scans": 90, "keep_estimates": 365, "backup_every": 2}
        storage = {key: f"{count * DAY * min(2 / minutes, 1):.0f}s" for key, count in days.items()}
        storage |= {"max_size": f"{CAP // 10**6}MB", "backups": 1}
        config = unplugged(Path(folder), kiln_plant(kiln, 60), Path(folder, "data"), START + 366 * DAY, storage=storage)
        install(config, KILN_BUNDLE)
        with Service.open(config) as service:
            soak = Soak(service, kiln, minutes)
            print("month  resident MB  open files  ms/estimate  /yardstick  good  disk MB")
            for days in np.array_split(np.arange(365), 12):
                used = [(soak.day(day), process.memory_info().rss / 1e6, process.num_fds())[1:] for day in days]
                months.append(row := (*np.median(used, axis=0), *soak.month()))
                print(
                    "{:5} {:12.1f} {:11.0f} {:12.2f} {:11.2f} {:5.0%} {:8.1f}".format(
                        len(months), *row, soak.most_disk / 1e6
                    ),
                    flush=True,
                )
        with StoreReader(config.plant.data_dir) as reader:
            damage = reader.check()
    memory, files, raw, cost, _ = np.divide(months[-1], months[2])
    print(f"month 12 over 3: memory {memory:.3f}, files {files:.3f}, time {cost:.3f} ({raw:.3f} raw); target 1.1")
    print(f"disk at most {soak.most_disk / 1e6:.1f} MB, cap {CAP / 1e6:.0f}; damage: {damage or 'none'}")
    return bool(max(memory, files, cost) > 1.1 or soak.most_disk > CAP or damage)


if __name__ == "__main__":
    sys.exit(main())
