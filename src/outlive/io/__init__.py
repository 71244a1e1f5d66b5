"""A user's file or life table in, a frame out."""
