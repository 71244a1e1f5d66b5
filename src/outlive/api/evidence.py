"""A comparison's checks of adequacy."""

from outlive.selection.study import Study


class Evidence:
    """A comparison's checks of adequacy."""

    study: Study
