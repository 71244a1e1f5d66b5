"""The Python call that reproduces a comparison."""

from typing import Any

from outlive.data.prepare import public_filter


def python_call(formula: str, data: object, **options: Any) -> str:
    """The call as text that is safe to publish: `data` stands for the data, and a filter names no patient.

    >>> python_call("Surv(time)", {"time": [1], "id": ["P7"]}, where="id != P7", counts=None)
    "ol.compare('Surv(time)', data, where='id != <withheld>')"
    """
    options["where"] = public_filter(formula, data, options.get("by"), options)
    given = (f"{name}={value!r}" for name, value in options.items() if value is not None)
    return f"ol.compare({', '.join([repr(formula), 'data', *given])})"
