"""A tool: a function, its schema, and how the runtime must treat it."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping
from types import GeneratorType
from typing import Any, Concatenate, Literal, Protocol, Self, TypedDict, Unpack, get_args, overload, override
from weakref import WeakKeyDictionary

from ..errors import ConfigError
from ..messages import ToolSpec, sanitize_tool_name
from ..serialization.tool_result import collect_items
from .annotations import find_context_parameters, get_implementation, get_signature, unwrap_function
from .context import Context
from .schema import Schema
from .signature import Signature, read_signature
lazy from .definition import read_definition
lazy from .handlers import create_handler_signature

Effect = Literal["read", "idempotent", "write"]
type Trust = Literal["all", "fields", "none", "model"]  # what in a result is a trusted origin

_EFFECTS = get_args(Effect)
_WRITE_OPTIONS = ("effect", "approval", "approver", "reconcile", "repeatable")

# An agent built for each request reads each function, and encodes its schema, only once.
_signature_cache: WeakKeyDictionary[Any, dict[Any, tuple[Signature, ToolSpec]]] = WeakKeyDictionary()


class ToolOptions(TypedDict, total=False):
    """The keywords of `@tool` and `Tool.from_schema`."""

    name: str
    description: str
    effect: Effect  # "write" unless declared
    repeatable: bool  # let the same write run again in a later step
    stateful: bool  # a read that keeps state: it runs serially, and never speculatively
    timeout: float | None  # seconds
    approval: bool | Callable[..., Any]  # or a predicate that takes any of the tool's arguments by name
    reconcile: Callable[..., Any] | None  # determines, after a crash, whether the write happened
    approver: str | None  # the role that must decide on its approval
    enabled: bool | Callable[[Context[Any]], Any]  # whether it is offered and may run; evaluated at each step
    external: bool  # the client runs it, while the turn is paused
    trusted: bool | None  # whether all of its result is a trusted origin, or none of it; unset, whole fields are
    generated: bool  # its result derives from the model's own text, as an interpreter's does


class Tool[**P, R, Data = Any]:
    """A function that a model may call. It is still callable as the plain function. It needs `Context[Data]`."""

    signature: Signature
    spec: ToolSpec

    def __init__(self, function: Callable[P, R], **options: Unpack[ToolOptions]) -> None:
        if not callable(function) or inspect.isclass(function):
            raise ConfigError(f"{function!r} is not a function. For a JSON definition, use Tool.from_schema.")
        options = _get_inherited_options(function) | options
        if isinstance(function, Tool):  # declared again, with other options
            self._apply_options(options.get("name", function.name), function.function, options)
            self.signature = function.signature
            self.spec = self._create_spec(self.signature, options.get("description", function.description))
        else:
            self._apply_options(options.get("name") or _get_function_name(function), function, options)
            self.signature, self.spec = self._read_function(function, options.get("description"))
        self._check_hooks()
        functools.update_wrapper(self, function, updated=())

    @classmethod
    def from_schema(
        cls,
        definition: Mapping[str, Any],
        handler: Callable[..., Any] | None = None,
        **options: Unpack[ToolOptions],
    ) -> Tool[..., Any, object]:
        """A tool from a JSON definition. `handler(**arguments)` is optional for `propose`."""
        name, description, parameters = read_definition(definition)
        if handler is not None and not callable(handler):
            raise ConfigError(f"Tool {name!r}: handler must be callable, got {type(handler).__name__}.")
        self: Tool[..., Any] = cls.__new__(cls)
        options = _get_inherited_options(handler) | {"name": name, "description": description} | options
        self._apply_options(options["name"], handler, options)
        schema = Schema(parameters, tool=self.name, is_external=True)
        self.signature = create_handler_signature(handler, schema, self.name)
        self.spec = self._create_spec(self.signature, options["description"])
        self._check_hooks()
        return self

    @property
    def description(self) -> str:
        return self.spec.description

    @property
    def requires_serial_execution(self) -> bool:
        return self.is_write or self._is_stateful or self.external or bool(self.approval)

    @property
    def trust(self) -> Trust:
        if self.options.get("generated"):
            return "model"
        if self.trusted is None:
            return "fields"
        return "all" if self.trusted else "none"

    def __call__(self, *args: P.args, **keywords: P.kwargs) -> R:
        result: R = self.function(*args, **keywords)
        return result

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__[Instance, **MethodP, MethodR](
        self: Tool[Concatenate[Instance, MethodP], MethodR, Data], instance: Instance, owner: type | None = None
    ) -> Tool[MethodP, MethodR, Data]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Self: ...
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None or not self.signature.needs_instance or inspect.ismethod(self.function):
            return self
        bound_tool = copy.copy(self)
        bound_tool.function = self.function.__get__(instance, owner)
        return bound_tool

    @override
    def __repr__(self) -> str:
        return f"<Tool {self.name} ({self.effect})>"

    def check(self, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The valid arguments as JSON values and as Python objects. Raises `ArgumentValidationError`."""
        valid_arguments = self.signature.schema.validate_arguments(arguments)
        return valid_arguments, self.signature.build_values(valid_arguments)

    def bind_arguments(self, values: dict[str, Any], context: Context[Data] | None) -> Callable[[], Any]:
        """The call, ready to run. It gets copies, so a tool that mutates them alters no record and no retry."""
        copied_types = object if self.effect == "idempotent" else (list, dict)
        keywords = dict(values)
        for name, value in values.items():
            if isinstance(value, copied_types):
                keywords[name] = copy.deepcopy(value)
        for name in self.signature.context_parameters:
            keywords[name] = context
        defaults = self.signature.defaults
        positional = [keywords.pop(name, defaults.get(name)) for name in self.signature.positional_parameters]
        return functools.partial(_call_eagerly, self.function, positional, keywords)

    def bind_hook(
        self, hook: Callable[..., Any], values: dict[str, Any], context: Context[Any] | None
    ) -> functools.partial[Any]:
        """A call of `approval` or `reconcile`, which take any of the tool's parameters by name."""
        arguments = self.signature.defaults | values
        available = {"args": arguments, "arguments": arguments, "ctx": context}
        available |= dict.fromkeys(self.spec.parameters.get("properties", ())) | arguments
        available |= dict.fromkeys(find_context_parameters(hook) + self.signature.context_parameters, context)
        parameters = get_signature(hook).parameters
        keywords = {name: value for name, value in available.items() if name in parameters}
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            keywords = arguments | keywords
        return functools.partial(hook, **keywords)

    def _apply_options(self, name: str, function: Any, options: ToolOptions) -> None:
        _validate_options(name, options)
        if function is not None and _is_generator_function(function):
            raise ConfigError(f"Tool {name!r} is a generator. Return a list instead.")
        self.name = name
        self.function = function
        self.options = options
        self.is_async = _is_async(function)
        self.defined_in = _find_calling_module()
        self.effect: Effect = options.get("effect", "write")
        self.is_write = self.effect != "read"
        self.is_declared_write = self.is_write and not options.keys().isdisjoint(_WRITE_OPTIONS)
        self.repeatable = options.get("repeatable", False)
        self.timeout = options.get("timeout")
        self.approver = options.get("approver")
        self.approval = options.get("approval", self.approver is not None)
        self.enabled = options.get("enabled", True)
        self.external = options.get("external", False)
        self.trusted = options.get("trusted")
        self.is_delegate = hasattr(function, "run_delegated_turn")  # it is another agent
        self.reconcile = options.get("reconcile")
        self._is_stateful = options.get("stateful", False)

    def _read_function(self, function: Callable[..., Any], description: str | None) -> tuple[Signature, ToolSpec]:
        unbound = getattr(function, "__func__", function)
        cache = _signature_cache.setdefault(unbound, {}) if inspect.isfunction(unbound) else {}
        key = (self.name, description, unbound is function, self.is_write, self.is_declared_write)
        if key not in cache:
            signature = read_signature(function, self.name)
            cache[key] = signature, self._create_spec(signature, description or signature.description)
        return cache[key]

    def _create_spec(self, signature: Signature, description: str) -> ToolSpec:
        return ToolSpec(
            sanitize_tool_name(self.name),
            description,
            signature.schema.published_schema,
            is_write=self.is_write,
            is_declared_write=self.is_declared_write,
            sourced_parameters=signature.sourced_parameters,
        )

    def _check_hooks(self) -> None:
        for hook in filter(callable, (self.approval, self.reconcile)):
            try:
                get_signature(hook).bind(**self.bind_hook(hook, {}, None).keywords)
            except TypeError as error:
                names = ", ".join([*self.spec.parameters.get("properties", ()), "ctx", "arguments"])
                raise ConfigError(
                    f"Tool {self.name!r}: a hook cannot be called ({error}). It may take: {names}."
                ) from None


def _validate_options(name: str, options: ToolOptions) -> None:
    unknown_options = options.keys() - ToolOptions.__optional_keys__
    if unknown_options:
        known_options = ", ".join(sorted(ToolOptions.__optional_keys__))
        raise ConfigError(f"Tool {name!r}: there is no option {min(unknown_options)!r}. Use one of: {known_options}.")
    if not name.strip():
        raise ConfigError(f"A tool needs a name, got {name!r}.")
    effect = options.get("effect", "write")
    if effect not in _EFFECTS:
        raise ConfigError(f"Tool {name!r}: effect must be 'read', 'idempotent' or 'write', got {effect!r}.")
    approver = options.get("approver")
    if approver is not None and not (isinstance(approver, str) and approver.strip()):
        raise ConfigError(f"Tool {name!r}: approver must be the name of a role, got {approver!r}.")
    if not isinstance(options.get("trusted"), bool | None):
        raise ConfigError(f"Tool {name!r}: trusted must be True, False or None, got {options['trusted']!r}.")
    enabled = options.get("enabled", True)
    if not (isinstance(enabled, bool) or callable(enabled)):
        raise ConfigError(f"Tool {name!r}: enabled must be a bool or a function of ctx, got {enabled!r}.")
    timeout = options.get("timeout")
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise ConfigError(f"Tool {name!r}: timeout must be a positive number of seconds or None, got {timeout!r}.")


def _call_eagerly(function: Callable[..., Any], positional: list[Any], keywords: dict[str, Any]) -> Any:
    """A lazy result runs here, as part of the call: on its thread, within its timeout, with its exceptions."""
    result = function(*positional, **keywords)
    if type(result) in (GeneratorType, map, filter) and not inspect.isawaitable(result):
        return collect_items(result)
    return result


def _get_function_name(function: Callable[..., Any]) -> str:
    unwrapped = unwrap_function(function)
    name: str = getattr(unwrapped, "__name__", type(unwrapped).__name__)
    if name == "<lambda>":
        raise ConfigError("A lambda has no name. Use tool(function, name=...).")
    return name


def _get_inherited_options(function: Any) -> ToolOptions:
    """The options of a tool inside partials and decorators. Wrapping one must not drop its approval."""
    while function is not None:
        if isinstance(function, Tool):
            return function.options
        if isinstance(function, functools.partial):
            function = function.func
        else:
            function = getattr(function, "__func__", None) or getattr(function, "__wrapped__", None)
    return {}


def _find_calling_module() -> str:
    """Where a tool was declared: a tools file offers its own tools, and none that it imports."""
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return str(frame and frame.f_globals.get("__name__"))


def _is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _is_generator_function(function: Callable[..., Any]) -> bool:
    implementation = get_implementation(function)
    return inspect.isgeneratorfunction(implementation) or inspect.isasyncgenfunction(implementation)


class ToolDecorator(Protocol):
    """Type checkers learn a tool's `Data` from a `Context` that is its first parameter, or a method's."""

    @overload
    def __call__[Data, **P, R](
        self, function: Callable[Concatenate[Context[Data], P], R], /, **options: Unpack[ToolOptions]
    ) -> Tool[Concatenate[Context[Data], P], R, Data]: ...
    @overload
    def __call__[First, Data, **P, R](
        self, function: Callable[Concatenate[First, Context[Data], P], R], /, **options: Unpack[ToolOptions]
    ) -> Tool[Concatenate[First, Context[Data], P], R, Data]: ...
    @overload
    def __call__[**P, R](self, function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> Tool[P, R, object]: ...
    @overload
    def __call__(self, /, **options: Unpack[ToolOptions]) -> ToolDecorator: ...


def _type_as_decorator(function: Callable[..., Any]) -> ToolDecorator:
    return function


@_type_as_decorator
def tool(function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Declare a tool: `@tool`, or `@tool(effect="read", timeout=5)`."""
    if function is None:
        return functools.partial(Tool, **options)
    return Tool(function, **options)
