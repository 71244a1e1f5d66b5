"""Files, formulas and life tables in; one validated sample out."""
