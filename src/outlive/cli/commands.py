"""The subcommands. Nothing heavy is imported until the arguments have been read."""

import gc
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from outlive.cli.options import CompareOptions, DemoOptions, ReconstructOptions, RunOptions
from outlive.cli.terminal import emit, starting_up, workers
from outlive.version import __version__


class _Command(TyperCommand):
    """Refuses an option that is given twice, of which Typer would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option, count in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if count > 1 and not option.multiple:
                ctx.fail(f"{option.opts[0]} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)


def _run(options: CompareOptions | DemoOptions | ReconstructOptions | RunOptions, version: bool) -> None:
    # Imports make many objects and no garbage. Sparing them the collector shortens the start and the exit.
    gc.disable()
    with starting_up():
        from outlive.cli import compare, demo, reconstruct, run

    gc.freeze()
    gc.enable()
    match options:
        case CompareOptions():
            with workers(options.jobs if options.by or options.report or options.check else None):
                compare.run(options)
        case RunOptions():
            with workers(options.jobs):
                run.run(options)
        case DemoOptions():
            demo.run()
        case ReconstructOptions():
            reconstruct.run(options)


def _print_version(asked: bool) -> None:
    if asked:
        emit(f"outlive {__version__}\n")
        raise typer.Exit


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
app.command("compare", cls=_Command, no_args_is_help=True)(CompareOptions)
app.command("run", cls=_Command, no_args_is_help=True)(RunOptions)
app.command("demo")(DemoOptions)
app.command("reconstruct", cls=_Command, no_args_is_help=True)(ReconstructOptions)


@app.callback(result_callback=_run)
def _outlive(
    version: Annotated[
        bool,
        typer.Option(
            "--version", metavar=" ", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Fit, rank, check and extrapolate parametric survival models.

    \b
    Examples:
      outlive demo
      outlive compare trial.csv --time months --event died --by arm
      outlive run plan.toml --report report.docx --workbook model.xlsx
      outlive reconstruct points.csv --at-risk risk.csv > trial.csv
    """
