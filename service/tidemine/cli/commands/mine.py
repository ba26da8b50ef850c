"""`tidemine mine`."""

import click

from tidemine.cli.options import with_settings
from tidemine.settings.output import MineSettings


@click.command()
@click.argument("file")
@with_settings(
    MineSettings, without=("name", "flush_interval", "ranking", "ranking_lift", "max_pairs")
)
def mine(file: str, settings: MineSettings) -> None:
    """Mine a file, or standard input as -.

    FILE may be .dat, JSON Lines, a JSON array, CSV, TSV or Parquet, and may be gzipped. The window
    is all of it unless --window says otherwise.
    """
    from tidemine.cli.files.batch import mine_file

    mine_file(file, settings)
