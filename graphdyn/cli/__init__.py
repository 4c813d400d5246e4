"""The `graphdyn` command. Each command imports what it needs, so that `--help` answers at once."""

import sys

from graphdyn.cli.commands import app
from graphdyn.errors import GraphdynError


def main() -> None:
    try:
        app(prog_name="graphdyn")
    except (GraphdynError, OSError) as error:
        sys.exit(f"error: {error}")
