"""Path templates such as `visit_{session}/{subject}/n_tc.txt`."""

import re

from cyclicdask.errors import UsageError

_ALIASES = {"sub": "subject", "ses": "session"}


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """`*` matches within one name and `**/` any folders. A field that comes twice must match the same text."""
    expression, fields = "", set()
    for token in re.split(r"(\{[^{}]*\}|\*\*/|\*)", pattern.removeprefix("./")):
        if token in ("*", "**/"):
            expression += "[^/]*" if token == "*" else "(?:[^/]+/)*"
        elif token[:1] == "{" and token[-1] == "}" and token[1:-1].isidentifier():
            name = _ALIASES.get(token[1:-1], token[1:-1])
            expression += f"(?P={name})" if name in fields else f"(?P<{name}>[^/]+?)"
            fields.add(name)
        elif "{" in token or "}" in token:
            raise UsageError(f"the pattern {pattern!r} has a bad field in {token!r}. Write fields as {{subject}}.")
        else:
            expression += re.escape(token)
    for name in fields:
        if "subject" not in fields and name.casefold().startswith("sub"):
            raise UsageError(f"the pattern has the field {{{name}}} and no {{subject}}. Did you mean {{subject}}?")
    return re.compile(expression)
