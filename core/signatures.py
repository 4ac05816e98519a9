"""The types of a kernel's arguments as plain data, which outlasts a process and a version of Numba."""

import pkgutil
from typing import Any

from numba import types

Signature = tuple[Any, ...]  # Numba's type of each argument


def describe_type(kind: Any) -> Any:
    """For JSON: text for a number or an array, a list for a tuple, and a dictionary for a named one."""
    if isinstance(kind, types.Array):
        access = "writable" if kind.mutable else "read-only"
        alignment = "aligned" if kind.aligned else "unaligned"
        return f"{kind.dtype} {kind.ndim} {kind.layout} {access} {alignment}"
    if isinstance(kind, types.NamedTuple | types.NamedUniTuple):
        name = f"{kind.instance_class.__module__}:{kind.instance_class.__qualname__}"
        return {name: dict(zip(kind.fields, map(describe_type, kind.types), strict=True))}
    if isinstance(kind, types.Tuple | types.UniTuple):
        return [describe_type(member) for member in kind.types]
    return str(kind)


def rebuild_type(description: Any) -> Any:
    """The type that `describe_type` described, if it is made of numbers, arrays and tuples."""
    if isinstance(description, dict):
        ((name, fields),) = description.items()
        members = [rebuild_type(field) for field in fields.values()]
        return types.BaseTuple.from_types(members, pkgutil.resolve_name(name))
    if isinstance(description, list):
        return types.BaseTuple.from_types([rebuild_type(member) for member in description])
    if " " not in description:
        return types.boolean if description == "bool" else getattr(types, description)
    element, axes, layout, access, alignment = description.split()
    return types.Array(
        rebuild_type(element),
        int(axes),
        layout,
        readonly=access == "read-only",
        aligned=alignment == "aligned",
    )
