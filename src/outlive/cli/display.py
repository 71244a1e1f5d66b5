"""Summaries at the terminal's width, and tables in the format asked for."""

import shutil
import sys

import pandas as pd

from outlive.cli.options import Format
from outlive.cli.terminal import for_command
from outlive.output.export import csv_text, json_text
from outlive.output.summary import Summary, Table, aligned


def export(frame: pd.DataFrame, form: Format) -> str:
    """A table as text in one of the formats."""
    if form is Format.TABLE:
        return f"{aligned(Table(frame).columns(), sys.maxsize)}\n"
    return csv_text(frame) if form is Format.CSV else json_text(frame)


def render(summary: Summary, tables: bool = True) -> str:
    """A summary as text that names options for keywords, with or without its tables."""
    return summary.text(max(shutil.get_terminal_size().columns, 40), for_command, tables=tables)
