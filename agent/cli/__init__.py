"""This package is the `plantgate` command line.

Each command is in `commands/`, and is imported only when it is asked for, so that `status` starts quickly. The
modules beside this one hold the options and the output that several commands share.
"""

import importlib

import click

from agent.cli.entry_point import run_command

# This maps each command's name to the module in `commands/` that defines it.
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
    "dump": "dump",
    "event": "events",
    "exclude": "events",
    "import": "import_files",
    "init": "init",
    "inspect": "inspect",
    "lab": "lab",
    "model": "model",
    "notify": "notify",
    "probe": "probe",
    "redesign": "daemon",
    "reload": "daemon",
    "report": "report",
    "restore": "backups",
    "run": "daemon",
    "simulate": "simulate",
    "sister": "sister",
    "status": "status",
    "user": "user",
    "whatif": "advice",
}


class _LazyGroup(click.Group):
    """This group imports a command's module only when that command is run or its help is shown."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        members = vars(importlib.import_module(f"agent.cli.commands.{COMMANDS[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)


@click.group(cls=_LazyGroup)
@click.version_option(package_name="plantgate")
def plantgate() -> None:
    """Estimate every minute, from a plant's sensors, what its lab will report hours later."""


def main() -> None:
    run_command(plantgate)
