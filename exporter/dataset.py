"""This module loads the training data: lab results, each with the window that a gateway would have given it."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from agent.backtest.plant_record import PlantRecord, TargetOverrides
from agent.backtest.record_loading import load_record
from agent.backtest.upstream_replay import estimate_upstream
from agent.blas_threads import one_blas_thread
from agent.cli.keyword_options import parse_keywords
from agent.cli.option_wording import errors_in_argument_words, in_argument_words
from agent.cli.read_options import file_options
from agent.cli.record_options import choice_options
from agent.clock import format_duration, iso
from agent.config import Config, load_config
from agent.config.tags import Tag
from agent.config.targets import Target
from agent.engine.history_replay import pair_history
from agent.errors import InputError
from agent.models.bundle.manifest import Gaps, Signature
from agent.models.bundle.preprocessing import fill_gaps
from agent.records import Array
from agent.tables.cells.user_input import parse_time
from agent.tables.files.table_sources import Tables
from agent.tables.read_options import ReadOptions
from agent.text import pluralise
from exporter.recipe import PAPER_WINDOW, Recipe

MIN_RESULTS = 30
MAX_RESULTS = 20_000
_FORWARD_FILL_STEPS = 10

_Settings = TypeVar("_Settings", ReadOptions, TargetOverrides)


@dataclass(frozen=True)
class Dataset:
    """This holds the lab results that a gateway would learn from, in the order sampled, with their windows."""

    windows: Array  # (n, bins, tags) float32 in plant units, oldest bin first; NaN is a gap
    values: Array  # (n,)
    sampled: Array  # seconds since 1970
    reported: Array
    signature: Signature  # with the longest window that a default bundle may have
    timezone: str = "UTC"
    gateway: Config | None = None  # the config that the bundle must fit, if one was given
    notes: tuple[str, ...] = ()  # sentences on what was read and what was left out
    record: PlantRecord | None = field(default=None, repr=False)  # what it was made from, which a verdict replays

    def __len__(self) -> int:
        return len(self.values)

    def first(self, count: int) -> "Dataset":
        """Return the dataset of the earliest so many results."""
        return replace(
            self,
            windows=self.windows[:count],
            values=self.values[:count],
            sampled=self.sampled[:count],
            reported=self.reported[:count],
        )

    def steps_for(self, recipe: Recipe) -> int:
        """Return the length of the recipe's window, in bins."""
        return recipe.window or (PAPER_WINDOW if recipe.preset == "paper" else self.signature.steps)

    def mismatches(self, steps: int) -> list[str]:
        """Return why a bundle of so many steps would not fit the config's gateway, or else a default one."""
        signature = msgspec.structs.replace(self.signature, steps=steps)
        plain = Config(tags=dict.fromkeys(signature.tags, Tag()), targets={signature.target: Target(signature.tags)})
        return signature.mismatches(signature.target, self.gateway or plain)

    def check_fit(self, steps: int) -> None:
        """Raise an InputError if a bundle of so many steps would not fit the config's gateway."""
        mismatches = self.mismatches(steps) if self.gateway else []
        if mismatches:
            raise InputError("\n".join(f"The bundle would not fit the gateway: {mismatch}." for mismatch in mismatches))

    def gaps(self, count: int | None = None) -> Gaps:
        """Return the rule for filling gaps, with each tag's mean over the first `count` results."""
        means = np.ma.masked_invalid(self.windows[:count, -1].astype(float)).mean(axis=0).filled(0)
        return Gaps(_FORWARD_FILL_STEPS, tuple(means.tolist()))

    def filled(self, steps: int, gaps: Gaps | None = None) -> Array:
        """Return the windows as a bundle's graph takes them: (n, steps, tags), with no gaps."""
        if steps < 1:
            raise InputError(f"steps: {steps} cannot be used. Give 1 or more.")
        if steps > self.windows.shape[1]:
            raise InputError(
                f"Only {self.windows.shape[1]} bins were loaded. Give --window {steps} (`window` in `load`)."
            )
        return fill_gaps(self.windows[:, -steps:], gaps or self.gaps())

    def features(self, steps: int = 1) -> Array:
        """Return the newest `steps` bins of each window as a row, (n, steps × tags), for a scikit-learn model."""
        return self.filled(steps).reshape(len(self), -1)

    def feature_names(self, steps: int = 1) -> list[str]:
        """Name the columns of `features(steps)`: `feed` is that tag's newest bin, and `feed[-2]` is two bins older."""
        return [f"{tag}[-{age}]" if age else tag for age in reversed(range(steps)) for tag in self.signature.tags]


@errors_in_argument_words()
def load(
    process: Tables,
    lab: Tables,
    *,
    config: str | os.PathLike[str] | None = None,
    until: str | datetime | None = None,
    window: int = 0,
    options: ReadOptions | None = None,
    choices: TargetOverrides | None = None,
    **keywords: object,
) -> Dataset:
    """Load a dataset from any files or data frames that a backtest reads.

    Results reported after `until` are left out. `window` is the most bins that a network will want, if that is more
    than the gateway's windows hold. The other keywords are those of `plantgate.backtest` that choose the data and
    say how to read it, such as `target`, `input` and `timezone`. They override `options` and `choices`.
    """
    given = parse_keywords(lambda command: choice_options(file_options(command)), keywords)
    dataset = read_dataset(
        process,
        lab,
        config=config,
        until=until.isoformat() if isinstance(until, datetime) else until,
        window=window,
        options=_overridden(options or ReadOptions(), given["options"]),
        choices=_overridden(choices or TargetOverrides(), given["choices"]),
    )
    return replace(dataset, notes=tuple(map(in_argument_words, dataset.notes)))


def _overridden(settings: _Settings, overrides: _Settings) -> _Settings:
    """Return the settings with each field of `overrides` that is not at its default."""
    defaults = vars(type(overrides)())
    return replace(settings, **{name: value for name, value in vars(overrides).items() if value != defaults[name]})


def read_dataset(
    process: Tables,
    lab: Tables,
    *,
    config: str | os.PathLike[str] | None,
    until: str | None,
    window: int,
    options: ReadOptions,
    choices: TargetOverrides,
) -> Dataset:
    """Do the work of `load`, with messages in the command line's words."""
    gateway = load_config(Path(config)) if config else None
    if window > Target(()).window:  # the default
        choices = replace(choices, window=window)
    record = load_record(process, lab, options, gateway, choices)
    if until:
        zone = record.config.plant.zone
        end = parse_time(until, zone, datetime.now(zone).timestamp())
        record = replace(record, results=[result for result in record.results if result.reported_at <= end])
    return from_record(record, gateway)


@one_blas_thread()
def from_record(record: PlantRecord, gateway: Config | None = None) -> Dataset:
    """Pair a plant record's lab results with their windows, as a gateway would, and keep those that it would learn."""
    upstream = estimate_upstream(record, prefer_recorded=True)
    pairings = pair_history(record.config, record.blocks(), record.results, record.lab_tag_results, (), upstream)
    reasons = [pairing.reason for pairing in pairings if pairing.use != "learned" and pairing.reason]
    left_out = Counter(reason.code.replace("_", " ") for reason in reasons)
    learned = [pairing for pairing in pairings if pairing.use == "learned"]
    left_out += Counter({f"older than the newest {MAX_RESULTS:,}": len(learned) - MAX_RESULTS})
    omitted = [f"Left out {pluralise(count, 'lab result')}: {why}." for why, count in left_out.items()]
    if len(learned) < MIN_RESULTS:
        problem = (
            f"Only {pluralise(len(learned), 'lab result')} can be learned from, and a network needs {MIN_RESULTS}."
        )
        raise InputError(" ".join([problem, *omitted, "Export a longer period, or give a later --until."]))
    learned = learned[-MAX_RESULTS:]
    signature = _signature(record, gateway)
    columns = [learned[0].window.tags.index(tag) for tag in signature.tags]
    windows = np.stack([pairing.window.values[:, columns] for pairing in learned])
    results = [pairing.result for pairing in learned]
    values, sampled, reported = np.array(
        [(result.value, result.sampled_at, result.reported_at) for result in results]
    ).T
    summary = (
        f"Learning {record.target} from {len(learned):,} lab results, {iso(sampled[0])} to {iso(sampled[-1])}, "
        f"and {pluralise(len(columns), 'tag')} in bins of {format_duration(signature.bin)}."
    )
    notes = (*record.notes, *omitted, summary)
    return Dataset(windows, values, sampled, reported, signature, record.config.plant.zone.key, gateway, notes, record)


def _signature(record: PlantRecord, gateway: Config | None) -> Signature:
    target = record.config.targets[record.target]
    bin = float(record.config.plant.bin)
    served = (gateway.targets if gateway else {}).get(record.target, Target(()))
    window_seconds = served.window * (gateway or Config()).plant.bin
    signature = Signature(
        target=record.target,
        tags=target.inputs,
        units=tuple(record.config.tags[tag].units for tag in target.inputs),
        bin=bin,
        steps=max(1, min(target.window, int(window_seconds // bin))),
        target_units=target.units,
        lead=float(target.lead),
    )
    try:  # msgspec checks a field's limits only when it converts
        return msgspec.convert(msgspec.to_builtins(signature), Signature)
    except msgspec.ValidationError as error:
        raise InputError(f"A bundle cannot describe these files: {error}. Names must be one short line.") from None
