"""Reduce an object in a tool's result to dicts and lists, one level at a time, without losing its labels.

Third-party types are recognized by their attributes, so that none of their libraries is imported.
"""

import dataclasses
import datetime
import enum
import functools
import inspect
import itertools
import numbers
import operator
import re
import sys
import types
from collections import UserString
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Sequence
from ipaddress import IPv4Network, IPv6Network
from typing import Any
lazy from uuid import UUID

import msgspec
lazy import pydantic_core

type Adapter = Callable[[Any], Any]

_EXPORT_METHODS = ("to_dicts", "to_pylist", "to_dict")  # polars, PyArrow, and the general convention
_DEFAULT_REPR_END = re.compile(r" at 0x[\da-f]+>", re.IGNORECASE)
_RETURN_PLAIN_DATA = "Return a dict, a dataclass or a string."


class UnsupportedValueError(Exception):
    """The value has no complete, labelled form. The message gives the reason and the fix."""


def label_values(labels: Sequence[Any], values: Iterable[Any]) -> dict[Any, Any] | list[list[Any]]:
    """A dict, or a list of pairs if a repeated label would overwrite a value."""
    pairs = zip(labels, values, strict=True)
    if len(set(labels)) == len(labels):
        return dict(pairs)
    return [list(pair) for pair in pairs]


@functools.lru_cache(maxsize=1024)
def find_adapter(value_type: type) -> Adapter:
    """The function that reduces an instance of `value_type`. The first match applies."""

    def has_attributes(*names: str) -> bool:
        return all(hasattr(value_type, name) for name in names)

    export_method = next(filter(has_attributes, _EXPORT_METHODS), None)
    is_orm_entity = has_attributes("_sa_class_manager") or has_attributes("_meta", "get_deferred_fields")
    has_custom_str = inspect.getattr_static(value_type, "__str__") is not vars(object)["__str__"]
    is_standard_type = value_type.__module__.partition(".")[0] in sys.stdlib_module_names
    rules: list[tuple[bool, Adapter]] = [
        (issubclass(value_type, Awaitable | AsyncIterable), _reject_awaitable),
        (issubclass(value_type, datetime.timedelta), _adapt_duration),
        (issubclass(value_type, BaseException), repr),
        (issubclass(value_type, UserString | IPv4Network | IPv6Network), str),
        (issubclass(value_type, msgspec.Raw), msgspec.json.decode),
        (has_attributes("iloc", "itertuples"), _adapt_data_frame),
        (has_attributes("iloc", "to_frame"), _adapt_series),
        (has_attributes("tolist"), _adapt_array),
        (has_attributes("_fields", "_asdict"), lambda row: label_values(row._fields, row)),
        (is_orm_entity and not export_method, _adapt_orm_entity),
        (has_attributes("model_dump"), _adapt_pydantic_model),
        (issubclass(value_type, msgspec.Struct), _adapt_struct),
        (dataclasses.is_dataclass(value_type) or has_attributes("__attrs_attrs__"), _adapt_dataclass),
        (has_attributes("fetchall", "__iter__") and not has_attributes("keys"), _adapt_cursor),
        (has_attributes("get_payload", "is_multipart"), _adapt_email_message),
        (has_attributes("keys", "__getitem__"), _adapt_mapping),
        (bool(export_method), operator.methodcaller(str(export_method))),
        (issubclass(value_type, tuple) and has_attributes("n_fields"), _adapt_struct_sequence),
        (issubclass(value_type, Iterable) and is_standard_type, lambda items: items),
        (issubclass(value_type, Iterable), _adapt_iterable),
        (has_custom_str, _format_object),
        (inspect.getattr_static(value_type, "__repr__") is vars(object)["__repr__"], _read_public_attributes),
        (issubclass(value_type, types.SimpleNamespace), _read_public_attributes),
    ]
    return next((adapter for applies, adapter in rules if applies), _format_object)


def _reject_awaitable(value: Any) -> None:
    if inspect.iscoroutine(value):
        value.close()  # avoids a second report, as a RuntimeWarning
    raise UnsupportedValueError("it has not run. Await it, or collect its items in a list, inside the tool.")


def _adapt_duration(duration: datetime.timedelta) -> Any:
    """An ISO 8601 duration. msgspec takes no subclass, such as pandas' `Timedelta`."""
    return msgspec.to_builtins(datetime.timedelta(duration.days, duration.seconds, duration.microseconds))


def _adapt_table(columns: Sequence[Any], rows: Iterable[Iterable[Any]]) -> Iterable[Any]:
    return (label_values(columns, row) for row in rows)


def _adapt_cursor(cursor: Any) -> Iterable[Any]:
    """The rows of a DB-API cursor under their column names, unless they have names or the columns have none."""
    columns = [column[0] for column in getattr(cursor, "description", None) or ()]
    has_names = any(character.isalpha() for character in "".join(columns))
    for row in cursor:
        yield label_values(columns, row) if has_names and type(row) is tuple else row


def _has_labels(index: Any) -> bool:
    """Whether a pandas index is more than the row numbers."""
    return any(name is not None for name in index.names) or index.tolist() != list(range(len(index)))


def _replace_missing(data: Any) -> Any:
    """pandas data with None for NaN, NaT and NA."""
    return data.astype(object).where(data.notna(), None)


def _adapt_data_frame(frame: Any) -> Any:
    columns = frame.columns.tolist()
    if any(frame.columns.names):  # a pivot table, whose column labels are the values of a field
        axis_name = ", ".join(str(name) for name in frame.columns.names if name)
        columns = [f"{axis_name}={column}" for column in columns]
    rows = _replace_missing(frame).to_numpy().tolist()
    if not rows:
        return {"columns": columns, "rows": []}
    if _has_labels(frame.index):
        index_names = ["index" if name is None else name for name in frame.index.names]
        index_rows = _replace_missing(frame.index.set_names([None] * len(index_names)).to_frame()).to_numpy().tolist()
        return _adapt_table(index_names + columns, map(operator.add, index_rows, rows, strict=True))
    return _adapt_table(columns, rows)


def _adapt_series(series: Any) -> Any:
    if any(name is not None for name in series.index.names):
        return _adapt_data_frame(series.to_frame("value" if series.name is None else series.name))
    values = _replace_missing(series).tolist()
    if _has_labels(series.index):
        values = label_values(series.index.tolist(), values)
    if series.name is None:
        return values
    return {series.name: values}


def _adapt_array(array: Any) -> Any:
    """NumPy's `tolist` drops field names, and turns a time into an integer with no unit."""
    dtype = getattr(array, "dtype", None)
    field_names = getattr(dtype, "names", None)
    if not field_names and getattr(dtype, "kind", None) not in ("m", "M"):
        return array.tolist()
    if array.ndim:
        return iter(array)
    if field_names:
        return {name: array[name] for name in field_names}
    return str(array)


def _adapt_orm_entity(entity: Any) -> dict[str, Any]:
    """The columns of a SQLAlchemy or Django entity, and the relationships that are already loaded."""
    if hasattr(entity, "_sa_instance_state"):
        # A commit expires the columns, which reload on access.
        for column in entity._sa_instance_state.mapper.column_attrs:
            if not column.deferred:
                getattr(entity, column.key)
    if hasattr(entity, "model_dump"):
        return dict(entity.model_dump(mode="json"))
    return {name: value for name, value in vars(entity).items() if not name.startswith("_")}


def _adapt_pydantic_model(model: Any) -> Any:
    """The model's own JSON form, which respects its exclusions and serializers, with lost labels restored."""
    dumped = model.model_dump(mode="json")
    if not isinstance(dumped, dict):
        return dumped
    for name, value in getattr(model, "__dict__", {}).items():
        may_lose_labels = isinstance(value, float | tuple | enum.Enum) or isinstance(dumped.get(name), list | dict)
        if may_lose_labels and name in dumped and _is_default_dump(value, dumped[name]):
            dumped[name] = value
    return dumped


def _is_default_dump(value: Any, dumped: Any) -> bool:
    """Whether no custom serializer took part in `dumped`."""
    default_dump = pydantic_core.to_json(value, by_alias=False, inf_nan_mode="null", serialize_unknown=True)
    return default_dump == pydantic_core.to_json(dumped, inf_nan_mode="null")


def _adapt_struct(struct: msgspec.Struct) -> dict[str, Any]:
    config = struct.__struct_config__
    fields = {}
    if config.tag_field:
        fields[config.tag_field] = config.tag
    for name, value in zip(struct.__struct_encode_fields__, msgspec.structs.astuple(struct), strict=True):
        if value is not msgspec.UNSET:
            fields[name] = value
    return fields


def _adapt_dataclass(instance: Any) -> dict[str, Any]:
    fields = getattr(instance, "__attrs_attrs__", None) or dataclasses.fields(instance)
    names = [field.name for field in fields if not field.name.startswith("_") and hasattr(instance, field.name)]
    return {name: getattr(instance, name) for name in names}


def _adapt_mapping(mapping: Any) -> Any:
    keys = list(mapping.keys())
    if isinstance(mapping, Sequence):  # sqlite3.Row, whose column names may repeat
        return label_values(keys, mapping)
    return {key: mapping[key] for key in keys}


def _adapt_email_message(message: Any) -> Any:
    """An `email.message.Message` is a mapping of its headers alone. HTTP headers have that type, and no body."""
    headers = label_values(message.keys(), map(str, message.values()))
    body = message.get_payload(decode=not message.is_multipart())
    if not body:
        return headers
    if isinstance(body, bytes) and message.get_content_charset():
        body = body.decode(message.get_content_charset())
    return {"headers": headers, "body": body}


def _adapt_struct_sequence(value: Any) -> Any:
    """A named tuple written in C, such as `os.stat_result` or `time.struct_time`."""
    members = inspect.getmembers_static(type(value), inspect.ismemberdescriptor)
    return {name: getattr(value, name) for name, _ in members}


def _adapt_iterable(iterable: Any) -> Any:
    """The items, with any data that the instance stores beside them, such as a page's total and cursor."""
    slots = inspect.getmembers_static(type(iterable), inspect.ismemberdescriptor)
    stored = {name: getattr(iterable, name) for name, _ in slots if hasattr(iterable, name)}
    stored |= getattr(iterable, "__dict__", {})
    attributes = {name: value for name, value in stored.items() if not name.startswith("_") and _is_data(value)}
    sequences = [value for value in attributes.values() if isinstance(value, list | tuple)]
    iterator = iter(iterable)
    head = list(itertools.islice(iterator, max(map(len, sequences), default=0) + 1))
    if any(len(each) == len(head) and all(map(operator.is_, each, head, strict=True)) for each in sequences):
        return attributes if len(attributes) > 1 else head  # an attribute already holds the items
    items = itertools.chain(head, iterator)
    if not attributes:
        return items
    return label_values([*attributes, "items"], [*attributes.values(), items])


def _is_data(value: Any) -> bool:
    """Whether `value` is a scalar, a container or a record, unlike the session or client that a lazy query holds."""
    scalar_types = (types.NoneType, str, numbers.Number, datetime.date, datetime.time, datetime.timedelta, enum.Enum)
    if isinstance(value, (*scalar_types, UUID, list, tuple, set, dict, msgspec.Struct)):
        return True
    return dataclasses.is_dataclass(type(value)) or hasattr(type(value), "model_dump")


def _format_object(value: Any) -> str:
    """The text that the class defines, unless it is a placeholder such as `<Response [200]>` or has a default repr."""
    text = str(value)
    if (text.startswith("<") or _DEFAULT_REPR_END.search(text)) and text == repr(value):
        raise UnsupportedValueError(f"its repr does not show its data. {_RETURN_PLAIN_DATA}")
    return text


def _read_public_attributes(instance: Any) -> dict[str, Any]:
    names = list(getattr(instance, "__dict__", ()))
    for name, member in inspect.getmembers_static(type(instance)):
        is_property = isinstance(member, property | functools.cached_property)
        if is_property or (inspect.ismemberdescriptor(member) and hasattr(instance, name)):
            names.append(name)
    attributes = {name: getattr(instance, name) for name in names if not name.startswith("_")}
    if not attributes:
        raise UnsupportedValueError(f"it has no public attributes. {_RETURN_PLAIN_DATA}")
    return attributes
