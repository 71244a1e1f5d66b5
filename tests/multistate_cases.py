"""The cases of reference/multistate.json, with their data."""

from pathlib import Path

import pandas as pd
from support import REFERENCE, reference

import outlive as ol

CASES = {case["name"]: case for case in reference("multistate.json")["cases"]}
ENDPOINTS = {"pfs": ("pfs_time", "pfs_event"), "os": ("os_time", "os_event")}


def data_of(case):
    path = REFERENCE / "multistate" / Path(case["file"]).name
    data = pd.read_csv(path) if path.exists() else ol.dataset(path.stem)
    return data[data["arm"] == case["arm"]] if case.get("arm") else data


def rows_of(case):
    """Transition rows. The reference's half day is rounded, as its times are."""
    data = data_of(case)
    if "from" in data:
        return data
    rules = {"same_day": case["same_day"], "shift": 0.001369 if case["same_day"] == "shift" else None}
    return ol.transitions(data, **ENDPOINTS, progressed="progressed", gap=case["gap"], **rules)
