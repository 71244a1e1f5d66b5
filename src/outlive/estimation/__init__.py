"""One censored likelihood, one Newton solver, posterior sampling, Cox and Kaplan–Meier."""
