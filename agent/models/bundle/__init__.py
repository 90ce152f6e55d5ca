"""Bundles: networks trained elsewhere, as one zip file that is checked before it is trusted."""

from agent.models.bundle.archive import read_bundle_file
from agent.models.bundle.manifest import Manifest
from agent.models.bundle.opened import Bundle

__all__ = ["Bundle", "Manifest", "read_bundle_file"]
