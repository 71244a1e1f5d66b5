"""A comparison's report."""

from outlive.selection.study import Study


class Reporting:
    """A comparison's report."""

    study: Study
