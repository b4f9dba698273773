"""YAML as dicts, lists and text, of bounded size however its aliases multiply."""

import re
from typing import Any

from radiofix.errors import InputError
from radiofix.io.tables.containers import MAX_NESTING

MAX_VALUES = 200_000
# YAML allows these tabs, but PyYAML does not.
_INNER_TABS = re.compile(r"(?<=\S)[ \t]*\t|^[ \t]+(?=#|\r?$)", re.MULTILINE)
_NULLS = ("", "~", "null", "Null", "NULL")


def parse_yaml(text: str, name: str) -> Any:
    """Every value stays text, so that 007 keeps its zeros. A key with no value is left out."""
    import yaml

    room = MAX_VALUES

    def plain(node: Any, depth: int) -> Any:
        nonlocal room
        if (room := room - 1) < 0 or depth > MAX_NESTING:
            raise RecursionError
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, depth + 1) for item in node.value]
        own: dict[str, Any] = {}
        for key, value in node.value:
            if (word := str(plain(key, depth + 1))) in own:
                line = key.start_mark.line + 1
                raise InputError(f"{name}, line {line}: {word!r} is given twice. Join the two.")
            own[word] = plain(value, depth + 1)
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            own = other | own if isinstance(other, dict) else own
        return {key: value for key, value in own.items() if value is not None}

    try:
        root = yaml.compose(_INNER_TABS.sub(" ", text), yaml.BaseLoader)
        return None if root is None else plain(root, 0)
    except RecursionError:
        raise InputError(
            f"{name} is nested more than {MAX_NESTING} deep, or has over {MAX_VALUES:,} values "
            "with its aliases written out."
        ) from None
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may be a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces." if "'\\t'" in str(error.problem) else ""
        raise InputError(
            f"{name} is not valid YAML: {error.problem}, in line {line}.{hint}"
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not valid YAML: {str(error).splitlines()[0]}.") from None
