"""Fetches a server's certificate, for a person to judge."""

import asyncio

from cryptography import x509

from agent.config import Config
from agent.protocols.opcua_session import explained, secure_endpoint
from agent.sources.choosing import opcua_source


def presented(name: str, config: Config) -> x509.Certificate:
    source = config.sources[opcua_source(name, config)]
    with explained(source):
        return asyncio.run(secure_endpoint(name, source))[1]
