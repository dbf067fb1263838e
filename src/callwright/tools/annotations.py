"""Read parameter annotations, which may be deferred, quoted, aliased or imported only for type checkers."""

import functools
import inspect
import types
import typing
from annotationlib import Format, ForwardRef, call_evaluate_function
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin
lazy import ast

from .context import Context


def unwrap_function(function: Callable[..., Any]) -> Any:
    """The callable inside partials and decorators, which has the name and the docstring."""
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.unwrap(function)


def get_implementation(function: Callable[..., Any]) -> Any:
    """The function whose body runs: `__call__` for a callable instance."""
    unwrapped = unwrap_function(function)
    if inspect.isroutine(unwrapped) or inspect.isclass(unwrapped):
        return unwrapped
    return inspect.unwrap(type(unwrapped).__call__)


def get_signature(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """Like `inspect.signature`, but an undefined name in an annotation becomes a `ForwardRef`."""
    return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF)


def get_bound_keywords(function: Callable[..., Any]) -> set[str]:
    """The keywords that `functools.partial` has bound. The model must not override them."""
    names: set[str] = set()
    while isinstance(function, functools.partial):
        names |= function.keywords.keys()
        function = function.func
    return names


def find_context_parameters(function: Callable[..., Any]) -> list[str]:
    """The parameters of a handler or hook that the runtime fills with a `Context`."""
    try:
        parameters = get_signature(function).parameters
    except TypeError, ValueError:  # some builtins have no signature
        return []
    bound_keywords = get_bound_keywords(function)
    return [
        name
        for name, parameter in parameters.items()
        if name not in bound_keywords and is_context_annotation(parameter.annotation, function)
    ]


def is_context_annotation(annotation: Any, function: Callable[..., Any]) -> bool:
    """Whether `annotation` contains `Context`. Its other names need not be defined at run time."""
    if isinstance(annotation, type):
        return annotation is Context
    try:
        hint = resolve_annotation(annotation, function)
    except NameError:
        hint = _evaluate_annotation(annotation, function, {}, Format.FORWARDREF)
    except Exception:  # not a type expression, which matters only where a schema needs it
        return False
    return any(part is Context or _is_context_reference(part) for part in iter_hint_parts(hint))


def _is_context_reference(hint: Any) -> bool:
    """Whether `hint` is an unresolved reference to `Context`, itself imported only for type checkers."""
    if not isinstance(hint, ForwardRef):
        return False
    for node in ast.walk(ast.parse(hint.__forward_arg__, mode="eval")):
        match node:
            case ast.Name(id="Context") | ast.Attribute(attr="Context"):
                return True
    return False


def resolve_annotation(annotation: Any, function: Callable[..., Any]) -> Any:
    """The type that an annotation of `function` denotes. Raises `NameError` if a name is undefined."""
    local_names: dict[str, Any] = {}
    while True:
        try:
            hint = _evaluate_annotation(annotation, function, local_names, Format.VALUE)
            break
        except NameError as error:
            if not error.name or error.name in local_names:
                raise
            local_names[error.name] = _find_caller_local(error.name)
    for part in iter_hint_parts(hint):
        if get_origin(part) is Annotated:
            for metadata in part.__metadata__:
                if isinstance(metadata, ForwardRef):  # pydantic would ignore it, and with it a constraint
                    raise NameError(f"{metadata.__forward_arg__!r} is not defined")
    return hint


def _evaluate_annotation(
    annotation: Any, function: Callable[..., Any], local_names: dict[str, Any], annotation_format: Format
) -> Any:
    owner = get_implementation(function)
    holder = types.SimpleNamespace(__annotations__={"hint": annotation})
    global_names = getattr(owner, "__globals__", {})
    hints = typing.get_type_hints(holder, global_names, local_names, include_extras=True, format=annotation_format)
    return hints["hint"]


def _find_caller_local(name: str) -> Any:
    """A string annotation has no closure, so a local class is found only in the frame that registers the tool."""
    frame = inspect.currentframe()
    while frame:
        if name in frame.f_locals and not frame.f_globals.get("__name__", "").startswith("callwright."):
            return frame.f_locals[name]
        frame = frame.f_back
    raise NameError(f"name {name!r} is not defined", name=name)


def iter_hint_parts(hint: Any) -> Iterator[Any]:
    """Yield `hint`, and its origins, arguments and metadata at any depth, with `type` aliases expanded."""
    stack = [hint]
    expanded_aliases = set()
    while stack:
        part = stack.pop()
        yield part
        if isinstance(part, TypeAliasType) and part not in expanded_aliases:
            expanded_aliases.add(part)
            stack.append(call_evaluate_function(part.evaluate_value, Format.FORWARDREF, owner=part))
        elif get_origin(part) not in (None, Literal):
            stack += get_origin(part), *get_args(part)
