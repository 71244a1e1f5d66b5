"""R's formula language: parse it, evaluate it, and build a design."""
