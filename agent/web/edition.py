"""This module tells an open page when it has to load itself again, after an upgrade or a change of the config."""

import zlib

from agent.config import Config
from agent.service.stored_bins import lab_tags
from agent.web.scripts import scripts


def page_edition(config: Config) -> int:
    """Return a digest of what the page shows outside its panels, which polling does not replace."""
    targets = [(name, each.units, each.inputs, list(each.adjustable)) for name, each in config.targets.items()]
    entered_tags = {*lab_tags(config), *(tag for target in config.targets.values() for tag in target.adjustable)}
    units = sorted((tag, config.tags[tag].units) for tag in entered_tags)
    return zlib.crc32(repr((config.plant.name, targets, units, sorted(scripts().items()))).encode())
