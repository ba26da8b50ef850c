"""`tidemine demo`."""

import click

from tidemine.cli.options import with_settings
from tidemine.settings.output import DemoSettings


@click.command()
@click.argument("file", required=False)
@with_settings(DemoSettings, without=("name",))
def demo(file: str | None, settings: DemoSettings) -> None:
    """Watch real grocery baskets being mined, with no broker.

    Replays a year of the Complete Journey data, or FILE, through the same loop as `run`, with a
    live view and /metrics.
    """
    from tidemine.cli.playback import play

    play(file, settings)
