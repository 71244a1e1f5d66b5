"""The thin functions and objects that users hold. They delegate to the layers below."""
