"""The public data sets that come with outlive."""

from importlib.resources import files

import pandas as pd

from outlive.errors import unknown


def dataset(name: str) -> pd.DataFrame:
    """A bundled data set, as a new DataFrame. The manual describes and credits each.

    >>> dataset("bc").columns.tolist()
    ['censrec', 'rectime', 'group', 'recyrs']
    """
    folder = files("outlive.data") / "bundled"
    names = sorted(file.name.removesuffix(".csv") for file in folder.iterdir() if file.name.endswith(".csv"))
    wanted = str(name).strip().casefold()
    if wanted not in names:
        raise unknown("data set", name, names)
    with (folder / f"{wanted}.csv").open("rb") as file:
        return pd.read_csv(file)
