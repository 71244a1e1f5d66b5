"""The stored sample plans, in a folder with the files that they name."""

import numpy as np
import pandas as pd
from support import REFERENCE

import outlive as ol

EXAMPLE, EVERY_KEY, TRANSITIONS = (
    (REFERENCE / "plans" / f"format_1{name}.toml").read_text("utf-8")
    for name in ("", "_every_key", "_transitions")
)
RATIOS = np.exp(np.linspace(-0.8, 0.1, 60))


def plan_in(folder, text, *changes):
    """Write a plan after some replacements, each an old text and then a new one."""
    if not (folder / "ratios.csv").exists():
        ol.dataset("colon_illness").to_csv(folder / "colon_illness.csv", index=False)
        pd.DataFrame({"Other": 1.0, "New": RATIOS}).to_csv(folder / "ratios.csv", index=False)
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    (folder / "plan.toml").write_text(text, "utf-8")
    return folder / "plan.toml"


def discounted(case, scenario="Base case"):
    """Estimates by arm and quantity."""
    table = case.table
    return table[table["discounted"] & (table["scenario"] == scenario)].set_index(["arm", "quantity"])[
        "estimate"
    ]
