"""This module runs a command of `plantgate` or `plantgate-export`, and turns its errors into exit statuses."""

import os
import sys

import click

from agent.errors import InputError, PlantgateError


def run_command(command: click.Command) -> None:
    """Run a command. An expected error is printed as one message, without a traceback."""
    # Our matrices are small: more BLAS threads only spin, and make sums differ between machines.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # polars asks the processor for its features by writing machine code, which the service's sandbox forbids.
    os.environ.setdefault("POLARS_SKIP_CPU_CHECK", "1")
    try:
        command()
    except PlantgateError as error:
        click.echo(error.command_line_text or error, err=True)
        sys.exit(error.exit_status)
    except OSError as error:
        if not error.filename:
            raise
        click.echo(f"{error.filename}: {error.strerror}.", err=True)
        sys.exit(InputError.exit_status)
