"""The site's JavaScript files: the screens as one script, and recorded data as scripts."""

import json
import re
from typing import Any

from retrylab.widgets.screen import modules_of

_IMPORT = re.compile(r'^import (\{.*\}) from "\./(\w+)\.js";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async function|function|const) \[?(\w+(?:, \w+)*))", re.MULTILINE)
_DOCUMENTATION = re.compile(r"^ */\*\*(?:[^\n]*\*/|\n.*?\*/)\n", re.MULTILINE | re.DOTALL)


def screens_script() -> bytes:
    """Join the browser modules into one plain script. A page that is opened from a disk may not import modules."""
    parts = []
    for name, source in modules_of("site").items():
        body = _IMPORT.sub(lambda found: f"const {found[1].replace(' as ', ': ')} = modules.{found[2]};", source)
        exported, body = ", ".join(_EXPORT.findall(body)), _DOCUMENTATION.sub("", _EXPORT.sub("", body))
        parts.append(f"modules.{name} = (() => {{\n{body}\nreturn {{ {exported} }};\n}})();\n")
    return f'"use strict";\n{{\nconst modules = {{}};\n{"".join(parts)}}}\n'.encode()


def data_script(value: object) -> bytes:
    """Return a script that hands this value to `site_data.js`.

    The positions of a game are much alike, so each distinct part is written once, in a table.
    """
    numbers: dict[str, int] = {}

    def number_of(part: Any) -> int:
        if isinstance(part, dict):
            part = {key: number_of(each) for key, each in part.items()}
        elif isinstance(part, list | tuple):
            part = list(map(number_of, part))
        return numbers.setdefault(json.dumps(part, separators=(",", ":")), len(numbers))

    number_of(value)
    return (
        f'document.currentScript.dispatchEvent(new CustomEvent("data", {{detail: [{",".join(numbers)}]}}));\n'.encode()
    )
