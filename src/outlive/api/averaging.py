"""A comparison's curves, and their average."""

from outlive.selection.study import Study


class Averaging:
    """A comparison's curves, and their average."""

    study: Study
