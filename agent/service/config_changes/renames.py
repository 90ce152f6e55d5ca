"""This module compares a config's names with those that the store knows, and makes history follow a rename.

A `renamed_from` key acts once, when the store first meets it, so it can stay in the config.
"""

import itertools
import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from agent.config import Config
from agent.config.mistakes import table_heading
from agent.config.tags import LAB
from agent.errors import PlantgateError, printable
from agent.records import Reason
from agent.store.config_names import ConfigName, HistoryKind, HistoryMove, KnownNames, Orphan, Renaming
from agent.store.journal import JournalEntry
from agent.store.queries import StoreQueries
from agent.store.renames.renaming_log import KNOWN_NAMES
from agent.store.store_reader import StoreReader
from agent.text import join_names

if TYPE_CHECKING:
    from agent.store.store import Store  # it imports NumPy, which `check` does not need

log = logging.getLogger(__name__)

MAX_ORPHANS = 20  # that are reported; an orphan is a new name that may be an old one renamed without its key


def apply_renames(store: "Store", config: Config) -> None:
    """Move the history of whatever the config renames, and remember its names for the next comparison."""
    plan = _RenamePlan(store, config)
    for note in plan.notes:
        log.warning("%s", note)
    known = KnownNames(plan.names, plan.orphans)
    renaming = Renaming([name for name in plan.names if name.renamed_from], plan.moves)
    has_changed = renaming.moves or renaming.keyed != plan.keyed_before
    entries = [JournalEntry("the config", config.clock.now(), renaming=renaming)] if has_changed else []
    if entries or known != plan.known:

        def save() -> None:
            store.add_entries(entries)
            store.save_state(KNOWN_NAMES, known)

        store.transaction(save)


def rename_notes(config: Config) -> list[str]:
    """Say what history this config would leave behind. Without a store that can be read, there is nothing to say."""
    try:
        with StoreReader(config.plant.data_dir) as reader:
            return _RenamePlan(reader, config).notes
    except PlantgateError:
        return []


def orphan_problems(store: StoreQueries) -> list[Reason]:
    """List each history that a rename without its key seems to have left behind."""
    known = store.load_state(KNOWN_NAMES, KnownNames)
    return [Reason("history_orphaned", _orphan_note(orphan)) for orphan in (known.orphans if known else ())]


class _RenamePlan:
    """A plan holds the moves that a config calls for, and what its user should be told. It changes nothing."""

    def __init__(self, store: StoreQueries, config: Config) -> None:
        self.store = store
        self.moves: list[HistoryMove] = []
        self.notes: list[str] = []
        self.names = list(_names_of(config))
        self.known = self.store.load_state(KNOWN_NAMES, KnownNames)
        self.earlier = [entry.renaming for entry in self.store.renaming_entries() if entry.renaming]
        self.keyed_before = self.earlier[-1].keyed if self.earlier else []
        renamed = self._newly_renamed()
        self._plan_moves("readings", renamed)
        self._plan_moves("results", renamed)
        self.orphans = self._find_orphans()

    def _newly_renamed(self) -> list[ConfigName]:
        """Pick the names whose key has not acted yet."""
        before = {(name.table, name.name): name for name in self.keyed_before}
        renamed = []
        for name in self.names:
            if not name.renamed_from or name.renamed_from == name.name or self._is_restored_table(name):
                continue
            own = before.get((name.table, name.name))
            other = before.get((name.table, name.renamed_from))
            # Two names that are exchanged back have the keys that they had, but each has the other's definition.
            exchanged_back = own and other and other.definition == name.definition != own.definition
            if own is None or own.renamed_from != name.renamed_from or exchanged_back:
                renamed.append(name)
        return renamed

    def _is_restored_table(self, name: ConfigName) -> bool:
        """Tell whether a table that was taken out of the config is back as it was, with a key that has acted."""
        last_names = {one.name: one for one in (self.known.names if self.known else ()) if one.table == name.table}
        if self.known is None or name.name in last_names:
            return False
        old = last_names.get(name.renamed_from or "")
        if old and old.definition == name.definition and all(one.name != old.name for one in self.names):
            return False  # this very table had the old name until now, so it is a fresh rename
        for renaming in reversed(self.earlier):
            if any(name.name in (move.old, move.new) for move in renaming.moves):
                return name in renaming.keyed
        return False

    def _plan_moves(self, history: HistoryKind, renamed: list[ConfigName]) -> None:
        """Order the moves so that none lands on a name whose own history has yet to leave."""
        new_names = self._new_names(history, renamed)
        before = {name.name for name in self.known.names if _can_have(name, history)} if self.known else None
        last_moves = []
        for old, new in new_names.items():
            if new in new_names:
                temporary = f"{old}~moving"
                self.moves.append(HistoryMove(history, old, temporary))
                last_moves.append(HistoryMove(history, temporary, new))
                continue
            # If the name changed earlier and only the key is new, the two histories are parts of one.
            key_came_late = before is None or (new in before and old not in before)
            displaces = not key_came_late and (old in (before or ()) or self._has_history(history, old))
            if displaces and self._has_history(history, new):
                self._set_aside(history, new)
            self.moves.append(HistoryMove(history, old, new))
        self.moves += last_moves

    def _new_names(self, history: HistoryKind, renamed: list[ConfigName]) -> dict[str, str]:
        """Map each old name to the name that takes its history.

        It may have none here, and yet have some in a backup, on which the journal repeats the move.
        """
        in_use = {name.name for name in self.names if _can_have(name, history)}
        new_names: dict[str, str] = {}
        for name in renamed:
            old = name.renamed_from
            if not (old and _can_have(name, history)):
                continue
            key = f"{name.table}.{name.name}.renamed_from"
            if old in new_names:
                self._add_note(f'{key} has no effect, as "{new_names[old]}" takes the history of "{old}". Remove it.')
            elif self.known is None and old in in_use and self._has_history(history, name.name):
                # Release 0.1.0 ignored such a key, so it may have stood there for years.
                self._add_note(
                    f"{key} has no effect, as it may be old. To use it, remove it, reload, and add it again."
                )
            else:
                new_names[old] = name.name
        return new_names

    def _set_aside(self, history: HistoryKind, name: str) -> None:
        """Move a name's own history to a spare name, to make room for the history that it takes over."""
        spare_names = (f"{name}~{number}" for number in itertools.count(1))
        spare = next(spare for spare in spare_names if not self._has_history(history, spare))
        self.moves.append(HistoryMove(history, name, spare))
        self._add_note(
            f'"{name}" had {history} of its own before it took those of another name. They are kept as "{spare}". '
            f'To use them, give a tag or target renamed_from = "{spare}".'
        )

    def _find_orphans(self) -> list[Orphan]:
        """Note each new name without a key that may be an old one. Return those that stay a problem."""
        if self.known is None:
            return []
        present = {(name.table, name.name) for name in self.names}
        taken = present | {(name.table, name.renamed_from) for name in self.names}
        before = {(name.table, name.name) for name in self.known.names}
        unkeyed = {(name.table, name.name): name for name in self.names if name.renamed_from is None}
        orphans = []
        for orphan in self.known.orphans:
            left = tuple(old for old in orphan.old if (orphan.new.table, old) not in taken)
            if left and (orphan.new.table, orphan.new.name) in unkeyed:
                orphans.append(Orphan(orphan.new, left))
        gone = [name for name in self.known.names if (name.table, name.name) not in taken and self._is_recorded(name)]
        added = [name for place, name in unkeyed.items() if place not in before]
        likely, possible = _guess_renames([name for name in added if gone and not self._is_recorded(name)], gone)
        orphans += likely
        for orphan in [*orphans, *possible][:MAX_ORPHANS]:
            self._add_note(_orphan_note(orphan))
        return orphans[:MAX_ORPHANS]

    def _is_recorded(self, name: ConfigName) -> bool:
        """Tell whether it has history that could be lost. A formula's is worked out again from its tags."""
        if name.kind == "formula":
            return False
        return self._has_history("readings" if name.kind == "tag" else "results", name.name)

    def _has_history(self, history: HistoryKind, name: str) -> bool:
        return self.store.has_history(history, name)

    def _add_note(self, text: str) -> None:
        if (note := printable(text)) not in self.notes:
            self.notes.append(note)


def _names_of(config: Config) -> Iterator[ConfigName]:
    """Yield each tag and target of the config, with a definition by which it can be recognised under another name."""
    for name, tag in config.tags.items():
        if tag.derivation:
            yield ConfigName("formula", name, tag.derivation, tag.renamed_from)
        else:
            place = f"{tag.source} {tag.location}"
            yield ConfigName("lab tag" if tag.source == LAB else "tag", name, place, tag.renamed_from)
    for name, target in config.targets.items():
        yield ConfigName("target", name, f"{target.units} {target.spec}", target.renamed_from)


def _can_have(name: ConfigName, history: HistoryKind) -> bool:
    """Tell whether a name of this kind has such history. A lab tag has both, as windows hold it as readings."""
    return name.kind != "target" if history == "readings" else name.kind in ("lab tag", "target")


def _guess_renames(added: list[ConfigName], gone: list[ConfigName]) -> tuple[list[Orphan], list[Orphan]]:
    """Pair new names with those of their kind that are gone, as likely renames and merely possible ones.

    Sensors come and go, so a tag at another address is only a possible one.
    """
    by_kind: dict[str, list[str]] = defaultdict(list)
    by_definition: dict[tuple[str, str], list[str]] = defaultdict(list)
    for old in gone:
        by_kind[old.kind].append(old.name)
        by_definition[old.kind, old.definition].append(old.name)
    likely: list[Orphan] = []
    possible: list[Orphan] = []
    for name in added:
        if alike := by_definition[name.kind, name.definition]:
            likely.append(Orphan(name, tuple(alike[:MAX_ORPHANS])))
        elif of_its_kind := by_kind[name.kind]:
            guesses = possible if name.kind == "tag" else likely
            guesses.append(Orphan(name, tuple(of_its_kind[:MAX_ORPHANS])))
    return likely, possible


def _orphan_note(orphan: Orphan) -> str:
    new = orphan.new
    gone = join_names([f'"{old}"' for old in orphan.old])
    return printable(
        f'The {new.kind} "{new.name}" starts with no history, and the config no longer has {gone}. '
        f'If it was renamed, add renamed_from = "{orphan.old[0]}" to {table_heading(new.table, new.name)}. '
        'If it is new, add renamed_from = "".'
    )
