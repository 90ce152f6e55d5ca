"""What the page asks of the service."""

from typing import Literal, Protocol

from agent.engine.advice_records import Advice
from agent.records import LabResult
from agent.reports.overview import Overview, PageState
from agent.store.facts import LabRow

Qualifier = Literal["", "<", ">"]


class Desk(Protocol):
    def status(self) -> Overview:
        """Reads the store, so it is called off the event loop."""

    async def announce(self, state: PageState) -> None: ...

    async def add(self, result: LabResult, who: str) -> LabRow: ...

    async def correct(
        self, id: int, value: float, qualifier: Qualifier, sampled_at: float | None, comment: str, who: str
    ) -> LabRow: ...

    async def mark(self, id: int, state: Literal["accepted", "withdrawn"], comment: str, who: str) -> LabRow: ...

    async def what_if(self, target: str, settings: dict[str, float]) -> Advice: ...

    async def advise(self, target: str) -> Advice: ...
