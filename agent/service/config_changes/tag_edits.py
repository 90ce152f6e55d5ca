"""This module notices edits to the config that change what a tag means, also those made while the daemon was stopped.

A formula can be worked out again for the past, so the stored windows follow it. A reading cannot be taken again, so an
edit of how a tag is read is recorded as a `change` event, after which the bias is relearned.
"""

import logging
from dataclasses import dataclass, field

from msgspec import Struct, structs

from agent.config import Config
from agent.config.tags import Tag
from agent.errors import PlantgateError, printable
from agent.records import Event
from agent.store.journal import JournalEntry
from agent.store.queries import StoreQueries
from agent.store.store import Store
from agent.store.store_reader import StoreReader
from agent.text import join_names

log = logging.getLogger(__name__)

DEFINITIONS = "tag_definitions"  # the name of the saved state that holds each tag's last definition
REBUILDING = "rebuilding"  # the same, for the targets whose models have yet to follow a new formula
# Any other key of a tag counts, so that one which is added later cannot be overlooked.
_NEUTRAL_KEYS = ("units", "range", "aliases", "renamed_from", "max_age", "sentinels")
_JUST_AFTER = 0.001  # seconds


class _TagDefinition(Struct, frozen=True, array_like=True):
    """A definition holds what gives a tag's values their meaning."""

    keys: dict[str, str]  # those that differ from their defaults
    since: float  # the gateway's running time when it was first seen


def apply_tag_edits(store: Store, config: Config) -> None:
    """Bring what the targets have learned into line with the config's tags. The store must be committed."""
    edits = _TagEdits(store, config)
    if not (edits.events or edits.new_formulas or edits.unverified):
        if edits.definitions != edits.earlier:
            store.queue_state(DEFINITIONS, edits.definitions)
        return

    entries = [JournalEntry("the config", config.clock.now(), event=event) for event in edits.events]

    def rebuild() -> None:
        store.add_entries(entries)
        for target in edits.unverified:
            store.request_windows(target=target)
        for target, tags in edits.new_formulas.items():
            store.forget_inputs(target, tags)
        store.save_state(REBUILDING, sorted({*(store.load_state(REBUILDING, list[str]) or ()), *edits.new_formulas}))
        store.save_state(DEFINITIONS, edits.definitions)

    store.transaction(rebuild)
    for note in edits.notes:
        log.warning("%s", note)


def tag_edit_notes(config: Config) -> list[str]:
    """Say what this config's edits of tags will do. Without a store that can be read, there is nothing to say."""
    try:
        with StoreReader(config.plant.data_dir) as reader:
            return _TagEdits(reader, config).notes
    except PlantgateError:
        return []


@dataclass
class _TagEdits:
    """This works out how a config's tags differ from their stored definitions. It changes nothing."""

    store: StoreQueries
    config: Config
    events: list[Event] = field(default_factory=list)
    new_formulas: dict[str, list[str]] = field(default_factory=dict)  # by target, its tags that rest on one
    unverified: list[str] = field(default_factory=list)  # targets whose windows were cut with unknown formulas
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.earlier = self.store.load_state(DEFINITIONS, dict[str, _TagDefinition])
        # A tag that is removed keeps its definition, as it keeps its history, in case it comes back.
        self.definitions = dict(self.earlier or {})
        self._running_time = self.store.load_state("ran", float) or 0.0
        self._changed_formulas: set[str] = set()
        self._changed_keys: dict[str, list[str]] = {}  # by tag, of those that are read
        for name, tag in self.config.tags.items():
            self._compare(name, tag)
        if self._changed_formulas or self._changed_keys or self.earlier is None:
            for target in self.config.targets:
                self._plan_formulas(target)
                self._plan_event(target)

    def _compare(self, name: str, tag: Tag) -> None:
        """Record a tag's definition, and whether its formula or the way that it is read has changed."""
        if not (tag.source or tag.derivation):
            return  # its values come from files, already in plant units
        keys = _keys_of(tag, self.config)
        known = self.earlier or {}
        before = [known[each] for each in (name, tag.renamed_from) if each in known]
        if tag.renamed_from and tag.renamed_from not in self.config.tags:
            self.definitions.pop(tag.renamed_from, None)
        if same := [definition for definition in before if definition.keys == keys]:
            self.definitions[name] = same[0]
            return
        self.definitions[name] = _TagDefinition(keys, 0.0 if self.earlier is None else self._running_time)
        if not before:
            return
        old = before[0]
        if tag.derivation:
            self._changed_formulas.add(name)
        elif old.since < self._running_time:  # otherwise nothing was ever read that way, as in commissioning
            self._changed_keys[name] = sorted({key for key, _ in keys.items() ^ old.keys.items()})

    def _plan_formulas(self, target: str) -> None:
        """Note which of a target's stored windows must be worked out again with a new formula."""
        config = self.config
        tags = config.targets[target].tags
        if not self.store.results(target, limit=1):
            return
        if self.earlier is None and any(config.tags[tag].formula for tag in tags):
            self.unverified.append(target)
        if changed := sorted(config.with_formula_inputs(tags) & self._changed_formulas):
            self.new_formulas[target] = [
                tag for tag in tags if config.with_formula_inputs([tag]) & self._changed_formulas
            ]
            self._add_note(
                f"The formula of {join_names(changed)} has changed, so {target} relearns its past with the new "
                "one, and is uncertain until that is done. If it has a bundle, train that again."
            )

    def _plan_event(self, target: str) -> None:
        """Add a change event for a target if any of its tags is now read in another way."""
        changed = sorted(self.config.with_formula_inputs(self.config.targets[target].tags) & self._changed_keys.keys())
        if not changed:
            return
        what = join_names([f"{tag} ({', '.join(self._changed_keys[tag])})" for tag in changed])
        # The last estimate was the last to use the old definition, however long ago the daemon stopped.
        time = (self.store.load_state("advanced", float) or self.config.clock.now()) + _JUST_AFTER
        self.events.append(Event("change", time, time, target, f"The config of {what} was edited."))
        self._add_note(
            f"The config of {what} has changed. That counts as a change event for {target}, which is uncertain until "
            "its bias is relearned. If the readings mean what they did, take it back with `plantgate event --cancel`."
        )

    def _add_note(self, text: str) -> None:
        self.notes.append(printable(text))


def _keys_of(tag: Tag, config: Config) -> dict[str, str]:
    """Spell out a tag's definition, such that writing out a default or renaming its source changes nothing."""
    if tag.derivation:
        return {"formula": "".join(tag.derivation.split())}
    source = config.sources.get(tag.source or "")
    if source:
        tag = source.fill_defaults(tag)
    defaults = structs.asdict(type(tag)())
    keys = {
        key: str(value)
        for key, value in structs.asdict(tag).items()
        if key not in _NEUTRAL_KEYS and value != defaults[key]
    }
    if source:
        keys["source"] = source.device_id
    return keys
