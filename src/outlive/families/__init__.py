"""The distributions: parameters, log density and log survival with derivatives, nesting and limits."""
