"""The ``bayesgrass`` command. Each subcommand imports what it needs when it runs."""

from .terminal import guarded, stop_on_signals


def main() -> None:
    """Run the command line."""
    stop_on_signals()
    from .app import app

    with guarded():
        app(prog_name="bayesgrass")
