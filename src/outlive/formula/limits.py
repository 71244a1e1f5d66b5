"""The sizes past which a formula or a data set is refused."""

FORMULA_LENGTH = 10_000
FORMULA_DEPTH = 40
DESIGN_COLUMNS = 500
DESIGN_CELLS = 1_000_000_000
GROUPS = 10_000
