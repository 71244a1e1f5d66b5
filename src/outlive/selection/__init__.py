"""Criteria, ranking, tests of adequacy and averaging."""
