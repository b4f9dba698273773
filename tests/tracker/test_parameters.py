import re
from dataclasses import fields
from pathlib import Path

import radiofix


def test_every_parameter_has_a_unit_and_a_source_and_is_used():
    source = "".join(path.read_text() for path in Path(radiofix.__file__).parent.rglob("*.py"))
    used = set(re.findall(r"\b_?p\.(\w+)", source))
    for parameter in fields(radiofix.Parameters):
        assert parameter.metadata["unit"] and parameter.metadata["source"]
        assert parameter.name in used
