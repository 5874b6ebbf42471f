"""YAML files as people type them, checked against a schema with every fault in one message."""

import math
import re
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from flocktrack.errors import FlocktrackError
from flocktrack.files import StrPath, read_text, write_text

MAX_CHARACTERS = 1_000_000
MAX_NESTING = 20
MAX_VALUES = 100_000

T = TypeVar("T")


class Section(msgspec.Struct, frozen=True, kw_only=True):
    """The base of every schema."""


def read_yaml(path: StrPath) -> Any:
    return parse_yaml(read_text(path, MAX_CHARACTERS), str(path))


def write_yaml(path: StrPath, data: Any) -> None:
    plain = msgspec.json.decode(msgspec.json.encode(data))  # tuples become lists, which need no YAML tag
    write_text(path, yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120))


def parse_yaml(text: str, origin: str) -> Any:
    """Nested dicts and lists of strings: the schema decides what is a number, since YAML misreads `1e-3` and `no`."""
    text = text.expandtabs(2)
    try:
        depth = 0
        for count, event in enumerate(yaml.parse(text, _Loader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise FlocktrackError(f"{origin}: YAML aliases (*{event.anchor}) are not read. Write the value out.")
            if depth > MAX_NESTING or count > MAX_VALUES:
                raise FlocktrackError(
                    f"{origin}: past the limit of {MAX_NESTING} levels or {MAX_VALUES} values. Is it the right file?"
                )
        return _plain(yaml.compose(text, _Loader), origin)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise FlocktrackError(
            f"{origin}, line {line}: not valid YAML ({error.problem}). Write `key: value`, indent with spaces, "
            "and start notes with #."
        ) from None
    except yaml.YAMLError:
        raise FlocktrackError(f"{origin}: not YAML text. Save it as plain text with the encoding UTF-8.") from None


_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def _plain(node: yaml.Node | None, origin: str) -> Any:
    if node is None:
        return None
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, origin) for item in node.value]
    if isinstance(node, yaml.ScalarNode):
        return None if not node.style and node.value.lower() in ("", "~", "null") else node.value
    entries: dict[str, Any] = {}
    for key, value in node.value:
        name = key_name(str(key.value))
        if name in entries:
            raise FlocktrackError(f"{origin}, line {key.start_mark.line + 1}: `{name}` is set twice. Keep one.")
        entries[name] = _plain(value, origin)
    return entries


def key_name(typed: str) -> str:
    return re.sub(r"[\s-]+", "_", typed.strip().lower()).replace("center", "centre")


def validate(data: Any, schema: type[T], origin: str) -> T:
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
