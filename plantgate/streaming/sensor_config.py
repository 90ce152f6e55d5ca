"""This module makes the config of a streaming sensor, from a gateway's config file or from keywords."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np
from msgspec import structs

from agent.config import Config, load_config
from agent.config.conversion import Converter
from agent.config.related_targets import related_tags, upstream_targets
from agent.config.settings import config_mistakes
from agent.config.tags import LAB, Tag
from agent.config.values import duration_text
from agent.errors import InputError
from agent.service.input_checks import resolve_target
from agent.text import join_names

_PLANT_KEYS = ("bin", "timezone")


def config_from_file(path: Path, target: str | None) -> Config:
    """Load a gateway's config, and keep the target that is named, or its only one."""
    config = load_config(path)
    name = resolve_target(config, target)
    chosen = config.targets[name]
    if upstream := upstream_targets(chosen, config.tags):
        raise InputError(
            f"{name} takes the estimates of {join_names(list(upstream.values()))} as an input, and a sensor has one "
            f"target. Use `plantgate.backtest` or a gateway, or do without {join_names(list(upstream))}."
        )
    # Another target's results are then given as those of a lab tag are.
    as_lab_tags = {
        tag: structs.replace(each, source=LAB, results_of=None)
        for tag, each in related_tags(chosen, config.tags).items()
    }
    return structs.replace(config, tags=config.tags | as_lab_tags, targets={name: chosen})


def config_from_keywords(target: str, inputs: Sequence[str], settings: Mapping[str, object]) -> Config:
    """Check the settings as the keys of `[plant]` and of a target are checked, and return a config with that target."""
    keys = {key: _toml_value(value) for key, value in {"inputs": inputs, **settings}.items() if value is not None}
    plant = {key: str(keys.pop(key)) for key in _PLANT_KEYS if key in keys}
    converter = Converter({"plant": plant, "targets": {target: keys}}, Path())
    config = converter.convert()
    mistakes = converter.mistakes
    if not mistakes:
        config = structs.replace(config, tags=dict.fromkeys(_tags_of(config, target), Tag()))
        mistakes = list(config_mistakes(config))
    if mistakes:
        raise InputError("\n".join(_sentence(key, hint) for key, hint in mistakes))
    return config


def _sentence(key: str, hint: str) -> str:
    """Word a config's mistake as that of the keyword with which its key ends."""
    full_stop = "" if hint.endswith((".", "?")) else "."
    return f"`{key.rpartition('.')[2]}`: {hint}{full_stop}"


def _tags_of(config: Config, target: str) -> tuple[str, ...]:
    try:
        return config.targets[target].tags
    except ValueError as error:
        raise InputError(f"`running`: {error}.") from None


def _toml_value(value: object) -> object:
    if isinstance(value, timedelta):
        return duration_text(value.total_seconds())
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _toml_value(item) for key, item in value.items()}
    return [_toml_value(item) for item in value] if isinstance(value, tuple | list) else value
