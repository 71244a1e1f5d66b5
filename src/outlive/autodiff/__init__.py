"""Values that carry their first and second derivatives."""
