"""This module reads what the demo displays from the store, and describes recent events in words."""

from dataclasses import dataclass
from datetime import UTC

from agent.clock import format_local
from agent.config import Config
from agent.records import Estimate
from agent.reports.formatting import model_name, percent
from agent.reports.status.overview import Overview, TargetState
from agent.service.status_report import read_status
from agent.simulator.kiln import TARGET, TARGET_UNITS
from agent.store.rows import JobRun, LabRow
from agent.store.store_reader import StoreReader

SPAN = 8 * 3600  # plant seconds of history on the screen
_MODELS = ("tcn", "cos_mkelm", "rbf")  # the blend has minor members too, which the page lists


@dataclass(frozen=True)
class Scene:
    """A scene holds the data of one frame of the demo: the status, and recent estimates, lab results and slow jobs."""

    overview: Overview
    estimates: list[Estimate]
    results: list[LabRow]
    runs: list[JobRun]

    @classmethod
    def read(cls, config: Config) -> "Scene":
        now = config.clock.now()
        with StoreReader(config.plant.data_dir) as reader:
            estimates = reader.estimates(TARGET, now - SPAN, now)
            results = reader.results(TARGET, now - SPAN)
            return cls(read_status(config), estimates, results, reader.runs(10))

    @property
    def target(self) -> TargetState:
        return self.overview.targets[TARGET]

    def events(self) -> list[tuple[float, str]]:
        """List the recent lab results and slow jobs as times and sentences, oldest first."""
        lab_events = [(row.result.reported_at, _describe_result(row)) for row in self.results]
        return sorted(lab_events + [(run.ended, _describe_run(run)) for run in self.runs])

    def models(self) -> list[tuple[str, str, str]]:
        """List each main model's name, own estimate and weight in the blend, as text."""
        own_estimates = self.estimates[-1].models
        blended = [model for model in self.target.models if model.name in own_estimates and model.name in _MODELS]
        return [(_title(model.name), f"{own_estimates[model.name]:.2f}", percent(model.weight)) for model in blended]


def _title(model: str) -> str:
    """Return a model's name on the screen. The demo's bundle is known to be a TCN, as others need not be."""
    return "TCN" if model == "tcn" else model_name(model)


def clock_time(moment: float) -> str:
    """Format a time as HH:MM in UTC, which is the demo's zone."""
    return format_local(moment, UTC)[-5:]


def _describe_result(row: LabRow) -> str:
    value = f"{row.result.value:.2f} {TARGET_UNITS}"
    text = f"lab result {value} for the {clock_time(row.result.sampled_at)} sample"
    if row.estimate and row.estimate.value is not None:
        text += f"; we said {row.estimate.value:.2f} then"
    return text


def _describe_run(run: JobRun) -> str:
    name = "redesign" if run.kind == "design" else "COS-MKELM tuning"
    return f"{name} {run.outcome}{run.detail and ': '}{run.detail}"
