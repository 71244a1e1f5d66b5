"""A whole formula: its response and its right-hand side."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from outlive.data.evaluate import check_functions
from outlive.data.expression import Node, literal, parse
from outlive.data.terms import RightSide, right_side
from outlive.errors import OutliveError, unknown

_EXAMPLE = "Surv(time, event) ~ arm"
_SURV_FORMS = {
    "right": ("time", "event"),
    "left": ("time", "event"),
    "counting": ("entry", "time", "event"),
    "interval": ("time", "upper", "event"),
    "interval2": ("time", "upper"),
}


@dataclass(frozen=True, eq=False)
class Response:
    """The left-hand side. `kind` is Surv's type, and `reversed` says that `event` flags censoring."""

    kind: str
    time: Node
    upper: Node | None = None
    entry: Node | None = None
    event: Node | None = None
    reversed: bool = False

    @cached_property
    def parts(self) -> tuple[Node, ...]:
        """Every expression in it."""
        return tuple(filter(None, (self.entry, self.time, self.upper, self.event)))

    @cached_property
    def required(self) -> tuple[Node, ...]:
        """The expressions that need a value in every row."""
        optional = (self.time, self.upper) if self.kind == "interval2" else (self.upper,)
        return tuple(part for part in self.parts if part not in optional)


@lru_cache(maxsize=256)
def parse_formula(source: str) -> tuple[Response, Node]:
    """The response and the unexpanded right-hand side, which is 1 where there is no "~"."""
    node = parse(source)
    left, right = node, literal(1.0)
    if node.function == "~" and len(node.arguments) == 2:
        left, right = node.arguments
    response = _response(left)
    for part in response.parts:
        check_functions(part)
    return response, right


@lru_cache(maxsize=256)
def parse_right_side(source: str) -> Node:
    """A right-hand side alone, with or without its "~"."""
    return parse(source.strip().removeprefix("~"))


@lru_cache(maxsize=256)
def expand(node: Node, others: tuple[str, ...] = ()) -> RightSide:
    """The terms of a right-hand side, in which "." stands for the columns `others`."""
    side = right_side(node, others)
    for part in side.predictors + side.clusters:
        check_functions(part)
    return side


def _response(node: Node) -> Response:
    function = (node.function or "").casefold()
    if function == "interval":
        bound = node.bind("lower", "upper", "entry", required=2)
        return Response("interval2", bound["lower"], bound["upper"], bound.get("entry"))
    if function != "surv":
        raise OutliveError(
            f"A formula starts with Surv(...) or Interval(...), as in {_EXAMPLE!r}, but this has {node}."
        )
    bound = node.bind("time", "time2", "event", "type")
    given = [bound[name] for name in ("time", "time2", "event") if name in bound]
    kind = str(bound["type"].value or bound["type"]) if "type" in bound else None
    kind = kind or ("counting" if len(given) == 3 else "right")
    if kind not in _SURV_FORMS:
        raise unknown("type of Surv", kind, _SURV_FORMS)
    roles = _SURV_FORMS[kind]
    if len(given) != len(roles) and (len(given), kind) != (1, "right"):
        raise OutliveError(f'Cannot read {node}. Write it as Surv({", ".join(roles)}, type="{kind}").')
    parts = dict(zip(roles, given, strict=False))
    event = parts.get("event")
    flags_censoring = event is not None and event.function == "censored"
    if event is not None and flags_censoring:
        event = event.bind("column")["column"]
    return Response(kind, parts["time"], parts.get("upper"), parts.get("entry"), event, flags_censoring)
