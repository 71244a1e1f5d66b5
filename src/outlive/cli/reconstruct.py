"""`outlive reconstruct`."""

import io
from pathlib import Path

from outlive.api.reconstruct import Reconstruction, reconstruct
from outlive.cli.display import export, render
from outlive.cli.options import Format, ReconstructOptions
from outlive.cli.request import split_names
from outlive.cli.terminal import emit, remark
from outlive.errors import OutliveError, listing
from outlive.io.digitised import Tabular, TimedValues, arm_key, curves_by_arm
from outlive.io.writing import check_outputs, destination, write_whole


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
    found = [(name, path, curve) for path in options.points for name, curve in curves_by_arm(path).items()]
    curves = _by_arm([(str(name or Path(path).stem), curve) for name, path, curve in found], options)
    arms = list(curves)
    totals = _totals(options, arms)
    risks: list[Tabular] = [int(text) if text.isdecimal() else text for text in options.at_risk]
    if len(found) == len(risks) == 1 and not options.arms:
        return reconstruct(curves[arms[0]], risks[0], totals.get(arms[0]))
    if len(risks) == len(arms):
        return reconstruct(curves, dict(zip(arms, risks, strict=True)), totals)
    if len(risks) > 1 or isinstance(risks[0], int):
        raise OutliveError("Give --at-risk once for each arm, or once as a table that names each arm.")
    return reconstruct(curves, risks[0], totals)


def _by_arm(found: list[tuple[str, TimedValues]], options: ReconstructOptions) -> dict[str, TimedValues]:
    """The curves under their arms' names. --arms picks among the names in one file, or renames them in order."""
    names, keys = [name for name, _ in found], [arm_key(name) for name, _ in found]
    arms = split_names(options.arms, "--arms", known=names) or names
    one_file = len(options.points) == 1
    if one_file and all(arm_key(arm) in keys for arm in arms):
        return {arm: found[keys.index(arm_key(arm))][1] for arm in arms}
    if len(set(map(arm_key, arms))) != len(found):
        raise OutliveError(f"--arms needs a different name for each of {listing(names)}.")
    if moved := [
        arm for arm, key in zip(arms, keys, strict=True) if key != arm_key(arm) in keys and one_file
    ]:
        raise OutliveError(
            f"--arms would give the name {moved[0]} to another curve. The curves are {listing(names)}, in order."
        )
    return {arm: curve for arm, (_, curve) in zip(arms, found, strict=True)}


def _totals(options: ReconstructOptions, arms: list[str]) -> dict[str, int]:
    texts = [part.strip() for text in options.events or () for part in text.split(",")]
    if texts and (len(texts) != len(arms) or not all(text.isdecimal() for text in texts if text)):
        raise OutliveError(f"--events needs a whole number, or a blank, for each of {listing(arms)}.")
    return {arm: int(text) for arm, text in zip(arms, texts, strict=False) if text}


def _kind(path: Path) -> str:
    return path.suffix[1:].casefold()


def _picture(rebuilt: Reconstruction, kind: str) -> bytes:
    from matplotlib.figure import Figure

    figure, content = Figure(figsize=(7, 4.5), dpi=150, layout="constrained"), io.BytesIO()
    rebuilt.plot(figure.subplots())
    figure.savefig(content, format=kind)
    return content.getvalue()
