"""The public names."""

from outlive.api.cox import Cox, cox
from outlive.api.kaplan_meier import KaplanMeier, kaplan_meier
from outlive.api.reconstruct import Reconstruction, reconstruct
from outlive.data.datasets import dataset
from outlive.data.files.life_tables import life_table
from outlive.data.files.read import read
from outlive.data.life_table import LifeTable
from outlive.errors import OutliveError

__all__ = [
    "Cox",
    "KaplanMeier",
    "LifeTable",
    "OutliveError",
    "Reconstruction",
    "cox",
    "dataset",
    "kaplan_meier",
    "life_table",
    "read",
    "reconstruct",
]
