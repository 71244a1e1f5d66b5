"""A comparison's workbook."""

from outlive.selection.study import Study


class Exporting:
    """A comparison's workbook."""

    study: Study
