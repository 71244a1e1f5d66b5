"""The Python call that reproduces a comparison."""


def python_call(formula: str, **options: object) -> str:
    """The call as text, with `data` standing for the data.

    >>> python_call("Surv(time, event)", by="arm", counts=None)
    "ol.compare('Surv(time, event)', data, by='arm')"
    """
    given = (f"{name}={value!r}" for name, value in options.items() if value is not None)
    return f"ol.compare({', '.join([repr(formula), 'data', *given])})"
