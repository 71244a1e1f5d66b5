"""The sections of a report, each a function from its evidence to blocks."""
