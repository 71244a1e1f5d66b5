"""Users' files in, one tidy frame out."""
