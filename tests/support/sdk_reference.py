"""The SDK's reference page, from its docstrings and signatures."""

import inspect
import types
import typing
from importlib import import_module

import msgspec

import meerkat_daemon

_INTRODUCTION = """\
# Python SDK

```python
from meerkatctl.client import Client, Draft

with Client() as client:
    schedule = client.create(Draft(name="close", route_id="orders", path="/jobs/close", every="PT1H"))
    print(client.why(schedule.id).reasons)
```

`Client()` connects [as the command line does](cli.md#connecting). Fields have the names of [the API](api.md), in snake
case. A later daemon may send fields and states that this version does not know, and the SDK accepts them.

`make generated` writes this page from the docstrings.
"""


MODULES = [
    import_module(f"meerkatctl.{name}")
    for name in ("client", "receiver", "receiver.fastapi", "receiver.flask", "receiver.django", "testing")
] + [meerkat_daemon]


def public_names():
    """Each exported name with its value, and its public methods and properties."""
    for module in MODULES:
        for name in sorted(module.__all__, key=lambda name: name != "Client"):
            value = getattr(module, name)
            if isinstance(value, str):  # a constant is explained where it is used
                continue
            yield module.__name__, name, value, _members(value) if inspect.isclass(value) else {}


def page():
    parts, heading = [_INTRODUCTION], None
    for module, name, value, members in public_names():
        if module != heading:
            heading = module
            parts.append(f"## `{module}`\n")
        parts += [f"### {name}\n", f"```python\n{_declaration(name, value)}\n```\n", f"{inspect.getdoc(value)}\n"]
        if name == "AsyncClient":  # its methods are those of Client
            continue
        parts += [f"**`{word}{_signature(member)}`**\\\n{inspect.getdoc(member)}\n" for word, member in members.items()]
    return "\n".join(parts)


def _members(shape):
    own = [each for each in reversed(shape.__mro__) if each.__module__.startswith("meerkat")]
    return {
        name: member
        for each in own
        for name, member in vars(each).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
    }


def _declaration(name, value):
    if inspect.isclass(value) and issubclass(value, Exception):
        return f"class {name}({value.__base__.__name__})"
    if name in ("Store", "Once", "Work") or name.startswith("meerkat"):  # nobody calls these
        return name
    shown = _parameters(list(inspect.signature(value).parameters.values()), _struct_defaults(value))
    line = f"{name}({', '.join(shown)})"
    return line if len(line) <= 110 else "".join([f"{name}(\n", *(f"    {each},\n" for each in shown), ")"])


def _struct_defaults(value):
    if not (inspect.isclass(value) and issubclass(value, msgspec.Struct)):
        return {}
    made = [field for field in msgspec.structs.fields(value) if field.default_factory is not msgspec.NODEFAULT]
    return {field.name: field.default_factory() for field in made}


def _signature(member):
    if isinstance(member, property):
        return ""
    signature = inspect.signature(member)
    shown = _parameters(list(signature.parameters.values())[1:], {})
    gives = signature.return_annotation
    if hasattr(member, "__wrapped__") and "Generator[" in str(gives):  # an operation gives what its steps end with
        gives = gives.__args__[2]
    return f"({', '.join(shown)}) -> {_type(gives)}"


def _parameters(parameters, defaults):
    shown = [_parameter(each, defaults.get(each.name, each.default)) for each in parameters]
    if by_keyword := [place for place, each in enumerate(parameters) if each.kind is each.KEYWORD_ONLY]:
        shown.insert(by_keyword[0], "*")
    return shown


def _parameter(parameter, default):
    typed = f"{parameter.name}: {_type(parameter.annotation)}"
    if default is parameter.empty:
        return typed
    return f"{typed} = {default!r}" if isinstance(default, str | int | float | list | dict | None) else f"{typed} = ..."


def _type(annotation):
    """The same on every version of Python."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _type(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return " | ".join(map(_type, arguments))
    if origin is typing.Literal:
        return " | ".join(map(repr, arguments))
    if origin:
        return f"{origin.__name__}[{', '.join(map(_type, arguments))}]"
    if isinstance(annotation, list):
        return f"[{', '.join(map(_type, annotation))}]"
    names = {None: "None", type(None): "None", ...: "..."}
    return (
        names.get(annotation)
        or getattr(annotation, "__forward_arg__", None)
        or getattr(annotation, "__name__", annotation)
    )
