"""Typed settings."""

from agent.config.loading import load_config
from agent.config.settings import Config

__all__ = ["Config", "load_config"]
