"""Answers what-if and advice from the running engine."""

from agent.engine import advice
from agent.engine.advice_records import Advice
from agent.service import requests
from agent.service.checks import only_target
from agent.service.gateway import Gateway


def what_if(gateway: Gateway, request: requests.WhatIf) -> Advice:
    return advice.what_if(gateway.engine, only_target(gateway.config, request.target), request.settings)


def advise(gateway: Gateway, request: requests.Advise) -> Advice:
    return advice.advise(gateway.engine, only_target(gateway.config, request.target))
