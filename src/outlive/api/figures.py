"""A comparison's plots."""

from outlive.selection.study import Study


class Figures:
    """A comparison's plots."""

    study: Study
