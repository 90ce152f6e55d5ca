"""The `plantgate` command. Each subcommand's module is imported only when it is asked for."""

import importlib

import click

from agent.cli.running import run_command

# The module that holds each command, under the command's own name.
COMMANDS = {
    "advise": "advice",
    "backtest": "backtest",
    "backup": "backups",
    "browse": "browse",
    "cert": "cert",
    "check": "check",
    "demo": "demo",
    "design": "design",
    "doctor": "doctor",
    "dump": "history",
    "event": "events",
    "exclude": "events",
    "import": "history",
    "init": "init",
    "inspect": "inspect",
    "lab": "lab",
    "model": "model",
    "probe": "probe",
    "redesign": "daemon",
    "reload": "daemon",
    "restore": "backups",
    "run": "daemon",
    "simulate": "simulate",
    "status": "status",
    "user": "user",
    "whatif": "advice",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        members = vars(importlib.import_module(f"agent.cli.{COMMANDS[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)


@click.group(cls=_LazyGroup)
@click.version_option(package_name="plantgate")
def plantgate() -> None:
    """Estimate every minute, from a plant's sensors, what its lab will report hours later."""


def main() -> None:
    run_command(plantgate)
