"""`outlive reconstruct`."""

import io
from pathlib import Path

from outlive.api.reconstruct import Reconstruction, reconstruct
from outlive.cli import values
from outlive.cli.display import export, render
from outlive.cli.options import Format, ReconstructOptions
from outlive.cli.paths import check_outputs
from outlive.cli.streams import emit, remark
from outlive.errors import OutliveError, listing
from outlive.estimation.reconstruction.published import Tabular, as_frame
from outlive.output.writing import destination, write_whole


def run(options: ReconstructOptions) -> None:
    """Print or write the rows. What was found and assumed goes to standard error."""
    output = None if options.output is None else destination(options.output, (".csv", ".json"))
    if output and options.format not in (Format.CSV, _kind(output)):
        raise OutliveError("The name of --output sets its format. Leave out --format.")
    plot = None if options.plot is None else destination(options.plot, (".png", ".svg", ".pdf"))
    check_outputs([path for path in (output, plot) if path], [*options.points, *options.at_risk])
    rebuilt = _rebuild(options)
    remark(render(rebuilt.summary()))
    if output:
        write_whole(output, export(rebuilt.data, Format(_kind(output))).encode())
        remark(f"Wrote {output}")
    else:
        emit(export(rebuilt.data, options.format), is_data=True)
    if plot:
        write_whole(plot, _picture(rebuilt, _kind(plot)))
        remark(f"Wrote {plot}")


def _rebuild(options: ReconstructOptions) -> Reconstruction:
    arms = values.names(options.arms, "--arms") or list(
        dict.fromkeys(Path(path).stem for path in options.points)
    )
    if len(arms) != len(options.points):
        raise OutliveError(f"--arms needs a different name for each of {listing(options.points)}.")
    totals = _totals(options, arms)
    risks = [int(text) if text.isdecimal() else as_frame(text) for text in options.at_risk]
    if len(arms) == len(risks) == 1 and not options.arms:
        return reconstruct(options.points[0], risks[0], totals.get(arms[0]))
    at_risk: Tabular
    if len(risks) == 1 and not isinstance(risks[0], int) and risks[0].shape[1] > 2:
        at_risk = risks[0]
    elif len(risks) == len(arms):
        at_risk = dict(zip(arms, risks, strict=True))
    else:
        raise OutliveError("Give --at-risk once for each arm, or once as a table with a column for each arm.")
    return reconstruct(dict(zip(arms, options.points, strict=True)), at_risk, totals)


def _totals(options: ReconstructOptions, arms: list[str]) -> dict[str, int]:
    texts = [part.strip() for text in options.events or () for part in text.split(",")]
    if texts and (len(texts) != len(arms) or not all(text.isdecimal() for text in texts if text)):
        raise OutliveError(
            f"--events needs a whole number, or a blank, for each of {listing(options.points)}."
        )
    return {arm: int(text) for arm, text in zip(arms, texts, strict=False) if text}


def _kind(path: Path) -> str:
    return path.suffix[1:].casefold()


def _picture(rebuilt: Reconstruction, kind: str) -> bytes:
    from matplotlib.figure import Figure

    figure, content = Figure(figsize=(7, 4.5), dpi=150, layout="constrained"), io.BytesIO()
    rebuilt.plot(figure.subplots())
    figure.savefig(content, format=kind)
    return content.getvalue()
