"""Checking typed settings against a schema, with every fault in one message."""

import math
import re
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec import inspect

from flocktrack.errors import FlocktrackError


class Section(msgspec.Struct, frozen=True, kw_only=True):
    """The base of every schema."""


def validate[T](data: Any, schema: type[T], origin: str) -> T:
    """Turn parsed YAML into `schema`."""
    faults: list[str] = []
    checked = _check({} if data is None else data, inspect.type_info(schema), "", faults)
    if not faults:
        try:
            return msgspec.convert(checked, schema)
        except msgspec.ValidationError as error:  # raised by a section's own __post_init__
            faults.append(str(error).split(" - at ")[0])
    raise FlocktrackError(f"{origin}: " + " ".join(faults[:10]))


def _check(value: Any, kind: inspect.Type, key: str, faults: list[str]) -> Any:
    match kind, value:
        case inspect.UnionType(types=options), _:
            fitting = [o for o in options if isinstance(o, inspect.StructType) == isinstance(value, dict)]
            return None if value is None else _check(value, (fitting or options)[0], key, faults)
        case inspect.StructType(), dict():
            return _check_section(value, kind, key, faults)
        case inspect.DictType(value_type=item), dict():
            return {name: _check(entry, item, f"{key}.{name}", faults) for name, entry in value.items()}
        case inspect.TupleType(item_types=items), list() | tuple() if len(items) == len(value):
            return [_check(entry, item, key, faults) for entry, item in zip(value, items, strict=True)]
        case inspect.VarTupleType(item_type=item), list() | tuple():
            return [_check(entry, item, f"{key}[{i}]", faults) for i, entry in enumerate(value, 1)]
        case inspect.LiteralType(values=words), str() | bool():
            word = re.sub(r"[\s_]+", "-", str(value).strip().lower())
            if (word := _YES_NO.get(word, word)) in words:
                return word
        case inspect.BoolType(), str() | bool() if str(value).lower() in ("true", "false"):
            return str(value).lower() == "true"
        case inspect.IntType() | inspect.FloatType(), _ if (number := _number(value, kind)) is not None:
            return number
        case inspect.StrType(), str():
            return value
    faults.append(f"{f'`{key}`' if key else 'The file'} must be {_describe(kind)}, not {str(value)[:40]!r}.")
    return None


_YES_NO = {"yes": "true", "on": "true", "no": "false", "off": "false"}


def _check_section(entries: dict[str, Any], kind: inspect.StructType, key: str, faults: list[str]) -> dict[str, Any]:
    known, prefix = {field.name: field for field in kind.fields}, f"{key}." if key else ""
    for name in entries:
        if name not in known:
            paths = [*known, *(f"{f.name}.{g.name}" for f in kind.fields for g in getattr(f.type, "fields", ()))]
            near = [path for path in paths if path.endswith(f".{name}")] or get_close_matches(name, paths, 1)
            advice = f"Did you mean `{prefix}{near[0]}`?" if near else f"The keys here are {', '.join(known)}."
            advice = "Write decimals with a point." if name.isdigit() else advice
            faults.append(f"Unknown key `{prefix}{name}`. {advice}")
    given = {name: value for name, value in entries.items() if name in known and value is not None}
    faults += [f"`{prefix}{name}` is missing; add it." for name in known if known[name].required and name not in given]
    return {name: _check(value, known[name].type, prefix + name, faults) for name, value in given.items()}


def _number(value: Any, kind: inspect.IntType | inspect.FloatType) -> float | None:
    """The number, if it is one and within bounds. A decimal comma counts unless it could mark thousands."""
    text = str(value).strip().replace("\N{MINUS SIGN}", "-")
    try:
        number = float(text if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text) else text.replace(",", "."))
    except ValueError:
        return None
    whole = isinstance(kind, inspect.IntType)
    if not math.isfinite(number) or (whole and not number.is_integer()):
        return None
    too_low = (kind.gt is not None and number <= kind.gt) or (kind.ge is not None and number < kind.ge)
    if too_low or (kind.le is not None and number > kind.le):
        return None
    return int(number) if whole else number


def _describe(kind: inspect.Type) -> str:
    match kind:
        case inspect.IntType() | inspect.FloatType():
            bounds = [("above", kind.gt), ("at least", kind.ge), ("at most", kind.le)]
            limits = " and ".join(f"{words} {bound:g}" for words, bound in bounds if bound is not None)
            return f"{'a whole number' if isinstance(kind, inspect.IntType) else 'a number'} {limits}".strip()
        case inspect.LiteralType(values=words):
            return "one of " + ", ".join(map(str, words))
        case inspect.TupleType(item_types=items):
            return f"a list of {len(items)} values in brackets, with points for decimals"
        case inspect.VarTupleType():
            return "a list"
        case inspect.StructType(fields=fields):
            return "`key: value` lines with the keys " + ", ".join(field.name for field in fields)
    return "text"
