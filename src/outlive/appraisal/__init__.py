"""Arms, their chosen models and the cohort trace: every number that a report or a workbook opens with."""
