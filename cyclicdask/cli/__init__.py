"""The command line. A command parses its arguments, calls the API once and prints. It imports only when it runs."""

import logging
import os
import sys
from typing import Annotated

import typer

from cyclicdask.cli import cohort, jobs, presenting, service, upkeep
from cyclicdask.errors import CyclicdaskError
from cyclicdask.version import __version__

INTERRUPTED = 130
"""The exit status after Ctrl-C."""

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for commands in (
    (jobs.demo, cohort.ingest, jobs.run, jobs.path, cohort.info, cohort.remove, jobs.steps, jobs.preset),
    (presenting.report, presenting.export),
    (service.submit, service.status, service.logs, service.cancel, service.serve),
    (upkeep.history, upkeep.diff, upkeep.verify, upkeep.gc),
):
    for command in commands:
        app.command()(command)
app.add_typer(service.schedule, name="schedule")


def _version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Cyclicity analysis of fMRI, EEG/MEG and EMG cohorts.

    Exit status: 0 when all is done; 1 when something failed or was left out; 2 when the command or the job is
    wrong, and nothing was changed.
    """


class _ToStderr(logging.Handler):
    """Prints each message to what is then stderr, since a progress bar replaces that stream."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def main() -> None:
    """Run the command, and turn an error into a message and an exit status."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        # In this locale no file could have an accent in its name. Python's UTF-8 mode is chosen only at start-up.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Tasks use one thread each, and idle ones would spin.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    logging.getLogger("cyclicdask").addHandler(_ToStderr())
    try:
        app(prog_name="cyclicdask")
    except (CyclicdaskError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
    except MemoryError:
        print("error: out of memory. Finished work is kept. Select fewer scans, or add memory.", file=sys.stderr)
        sys.exit(1)
    except SystemExit as exit:
        if exit.code != INTERRUPTED:
            raise
        print("stopped; finished work is kept", file=sys.stderr, flush=True)
        os._exit(INTERRUPTED)  # This does not wait for the tasks that are still running.
