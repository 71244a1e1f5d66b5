"""Whether a model is adequate: tests of fit, resampling, backtests and plausibility."""
