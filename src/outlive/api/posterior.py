"""What a Bayesian fit adds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from outlive.arrays import Floats
from outlive.errors import OutliveError, unknown
from outlive.estimation.bayes.fit import is_long_tailed, marginal
from outlive.estimation.estimate import Estimate
from outlive.estimation.fitted import Posterior

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PLOTTED = 24


class PosteriorViews:
    """What a Bayesian fit adds. Without a posterior the properties are None, and the methods refuse."""

    estimate: Estimate

    @property
    def p_dic(self) -> float | None:
        """DIC's effective number of parameters."""
        return self._criterion("p_dic")

    @property
    def waic(self) -> float | None:
        """The widely applicable information criterion, on the scale of AIC."""
        return self._criterion("waic")

    @property
    def looic(self) -> float | None:
        """-2 × the summed log predictive densities of the subjects, each left out in turn (PSIS-LOO)."""
        return self._criterion("looic")

    @property
    def priors(self) -> dict[str, str] | None:
        """Each estimated parameter's prior, in words."""
        return None if self.estimate.posterior is None else dict(self.estimate.posterior.priors)

    @property
    def diagnostics(self) -> dict[str, float] | None:
        """The checks passed: `ess` with `k_hat` or, from NUTS, with `r_hat` and `divergences`."""
        return None if self.estimate.posterior is None else dict(self.estimate.posterior.diagnostics)

    @property
    def draws(self) -> pd.DataFrame | None:
        """Equally weighted draws in random order, a column per estimated parameter, on the table's scale.

        >>> import outlive as ol
        >>> fit = ol.fit("Surv(recyrs, censrec) ~ group", ol.dataset("bc"), "weibull", method="bayes")
        >>> fit.draws.shape, float(fit.draws["shape"].mean().round(1))
        ((4000, 4), 1.4)
        """
        return (
            None if self.estimate.posterior is None else pd.DataFrame(self._natural(self.estimate.posterior))
        )

    def to_arviz(self) -> Any:
        """The draws by chain, as the installed ArviZ holds them. Importance sampling gives one chain."""
        chains = self._chains(None)
        try:
            import arviz
        except ImportError:
            raise OutliveError("This needs ArviZ. Install it with `pip install arviz`.") from None
        # An xarray tree reads a slash in a name as a path.
        posterior = {name.replace("/", "∕"): values for name, values in chains.items()}
        convert: Any = arviz.from_dict
        return convert(posterior) if arviz.__version__.startswith("0.") else convert({"posterior": posterior})

    def plot_trace(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """Each chain's draws in order, in a panel per parameter."""
        from outlive.output.plots.curve import plot_trace

        return plot_trace(self._plotted(parameters))

    def plot_density(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """The posterior density, with its median and 95% interval, in a panel per parameter."""
        from outlive.output.plots.curve import plot_density

        return plot_density(
            {name: marginal(each.ravel()) for name, each in self._plotted(parameters).items()}
        )

    def _criterion(self, name: str) -> float | None:
        return None if self.estimate.posterior is None else self.estimate.posterior.criteria[name]

    def _natural(self, posterior: Posterior) -> dict[str, Floats]:
        model = self.estimate.model
        free = (index for index in model.shown if index not in model.held)
        return {model.names[i]: model.links[i].invert(posterior.draws[:, i]) for i in free}

    def _chains(self, parameters: str | Sequence[str] | None) -> dict[str, Floats]:
        posterior = self.estimate.posterior
        if posterior is None:
            raise OutliveError('This needs a posterior. Fit with method="bayes".')
        draws = self._natural(posterior)
        names = [parameters] if isinstance(parameters, str) else list(parameters or draws)
        for name in names:
            if name not in draws:
                raise unknown("estimated parameter", name, draws)
        return {name: draws[name][posterior.chains] for name in names}

    def _plotted(self, parameters: str | Sequence[str] | None) -> dict[str, Floats]:
        chains = self._chains(parameters)
        if len(chains) > _MOST_PLOTTED:
            raise OutliveError(f"{len(chains)} parameters are too many to plot. Name up to {_MOST_PLOTTED}.")
        links = dict(zip(self.estimate.model.names, self.estimate.model.links, strict=True))
        return dict(
            (f"log({name})", np.log(draws)) if is_long_tailed(draws, links[name]) else (name, draws)
            for name, draws in chains.items()
        )
