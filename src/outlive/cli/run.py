"""`outlive run`."""

from collections.abc import Iterator
from contextlib import contextmanager

from outlive.api.appraise import PlanRun
from outlive.arguments import whole_number
from outlive.checks.check import MOST_RESAMPLES
from outlive.cli.display import export, render
from outlive.cli.options import Format, RunOptions
from outlive.cli.terminal import emit, remark
from outlive.errors import OutliveError
from outlive.io.writing import check_outputs, destination
from outlive.parallel import progress_bar


def run(options: RunOptions) -> None:
    """Check the plan and the outputs, then fit, print and write."""
    reports = [destination(path, (".html", ".docx")) for path in options.report or ()]
    workbook = None if options.workbook is None else destination(options.workbook, (".xlsx",))
    if options.resamples is not None:
        whole_number(options.resamples, "--resamples", 0, MOST_RESAMPLES)
    if options.jobs == 0:
        raise OutliveError("--jobs must be a number of workers, or -1 for one a core.")
    with _naming_keys():
        plan = PlanRun.checked(options.plan)
        check_outputs([*reports, *filter(None, [workbook])], plan.inputs.files)
        with progress_bar("Fitting models and counting scenarios") as progress:
            appraisal = plan.appraisal(options.jobs, progress)
    if options.format is Format.TABLE:
        emit(f"{render(appraisal.summary())}\n")
    else:
        emit(export(appraisal.table, options.format), is_data=True)
        remark(render(appraisal.summary(), tables=False))
    if workbook:
        remark(f"Wrote {appraisal.workbook(workbook)}")
    if reports:
        appraisal.report(reports, resamples=options.resamples, n_jobs=options.jobs)
        remark("\n".join(f"Wrote {path}" for path in reports))


@contextmanager
def _naming_keys() -> Iterator[None]:
    """A plan's keys are spelt as the library's keywords are, and not as the command's options."""
    try:
        yield
    except OutliveError as refusal:
        raise OutliveError(str(refusal)) from None
