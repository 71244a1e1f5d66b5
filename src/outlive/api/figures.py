"""A comparison's plots."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from outlive.api.population import Population, cohort_of
from outlive.arguments import positive_time
from outlive.errors import OutliveError
from outlive.selection.grouped import GroupedRanking

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from outlive.output.plots.chart import Scene

Drawing: TypeAlias = "Axes | Figure"
Names: TypeAlias = str | Iterable[str] | None


class Figures:
    """Each plot returns its Axes or, if it has several panels, its Figure. Given `ax`, arms share it."""

    study: GroupedRanking

    def plot(
        self,
        horizon: float | None = None,
        models: Names = None,
        ax: "Axes | None" = None,
        *,
        population: Population | None = None,
    ) -> Drawing:
        """The fitted curves over Kaplan–Meier, during follow-up or up to a horizon.

        >>> import outlive as ol
        >>> models = ol.compare("Surv(recyrs, censrec)", ol.dataset("bc"))
        >>> models.plot(horizon=30, models=["weibull", "lognormal"]).get_ylabel()
        'Survival'
        """
        from outlive.output.plots.comparison import survival_chart

        return survival_chart(self._scene(models, ax), _horizon(horizon), cohort_of(population)).show(ax)

    def plot_criteria(
        self, criterion: str | None = None, scale: str = "difference", ax: "Axes | None" = None
    ) -> Drawing:
        """A criterion, by default the one that ranks, on the scale "difference", "absolute" or "relative".

        >>> import outlive as ol
        >>> models = ol.rank_logliks({"exponential": (-302, 1), "weibull": (-286, 2)}, n=120)
        >>> models.plot_criteria("bic", scale="relative").get_xlabel()
        'BIC, percent above the smallest'
        """
        from outlive.output.plots.chart import model_keys
        from outlive.output.plots.comparison import criteria_chart

        keys = model_keys(self.study)
        return criteria_chart(self.study, keys, criterion, scale, together=ax is not None).show(ax)

    def plot_hazards(
        self,
        horizon: float | None = None,
        models: Names = None,
        ax: "Axes | None" = None,
        *,
        population: Population | None = None,
    ) -> Drawing:
        """The fitted hazards beside a smoothed one. Up to a horizon, the axis is logarithmic."""
        from outlive.output.plots.comparison import hazard_chart

        return hazard_chart(self._scene(models, ax), _horizon(horizon), cohort_of(population)).show(ax)

    def plot_straight_lines(self, family: str | None = None, ax: "Axes | None" = None) -> Drawing:
        """Kaplan–Meier on the axes that straighten a family, or each of five, with the fitted line."""
        from outlive.output.plots.diagnostics import straight_line_chart

        if family is None and ax is not None:
            raise OutliveError(
                'One Axes holds one family. Name it, as in plot_straight_lines("weibull", ax).'
            )
        scene = self._scene(None, ax)
        return straight_line_chart(scene, scene.arms, family).show(ax)

    def plot_residuals(self, models: Names = None, ax: "Axes | None" = None) -> Drawing:
        """The cumulative hazard of the Cox–Snell residuals, on the diagonal if a model is right."""
        from outlive.output.plots.diagnostics import residual_chart

        return residual_chart(self._scene(models, ax)).show(ax)

    def plot_log_cumhaz(self, ax: "Axes | None" = None) -> Drawing:
        """Each arm's log cumulative hazard against log time: parallel, if hazards are proportional."""
        from outlive.output.plots.diagnostics import log_cumhaz_chart

        scene = self._scene(None, ax)
        return log_cumhaz_chart(scene, scene.arms).show(ax)

    def plot_schoenfeld(self, ax: "Axes | None" = None) -> Drawing:
        """The trend of the scaled Schoenfeld residuals: level, if hazards are proportional."""
        from outlive.checks.between_arms import proportionality
        from outlive.output.plots.diagnostics import rivals, schoenfeld_chart

        arms = rivals(scene := self._scene(None, ax))
        return schoenfeld_chart(scene, arms, proportionality(arms)).show(ax)

    def plot_quantiles(self, ax: "Axes | None" = None) -> Drawing:
        """Each arm's quantiles against the reference's: on a line through 0, if treatment stretches time."""
        from outlive.output.plots.diagnostics import quantile_chart, rivals

        scene = self._scene(None, ax)
        return quantile_chart(scene, rivals(scene)).show(ax)

    def plot_hazard_ratios(
        self, horizon: float | None = None, models: Names = None, ax: "Axes | None" = None
    ) -> Drawing:
        """The hazard ratio against the reference arm that each model implies."""
        from outlive.output.plots.diagnostics import hazard_ratio_chart, rivals

        scene = self._scene(models, ax)
        return hazard_ratio_chart(scene, rivals(scene), _horizon(horizon)).show(ax)

    def _scene(self, models: Names, ax: "Axes | None") -> "Scene":
        from outlive.output.plots.chart import Scene

        return Scene.of(self.study, models, together=ax is not None)


def _horizon(given: float | None) -> float | None:
    return None if given is None else positive_time(given, "horizon")
