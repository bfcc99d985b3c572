"""Path templates such as `visit_{session}/{subject}/n_tc.txt`."""

import re
from pathlib import Path

from cyclicdask.errors import UsageError
from cyclicdask.readers.source import AmbiguityError

_ALIASES = {"sub": "subject", "ses": "session"}
_WILDCARDS = {"*": "[^/]*", "**/": "(?:[^/]+/)*"}
_CHARACTERS = {None: "[^/]", "d": "[0-9]", "w": r"[^\W_]"}
_FIELD = re.compile(r"\{([^\W0-9]\w*)(?::([dw]))?\}")


class Pattern:
    """A template for paths.

    `*` matches within one name and `**/` any folders. `{field}` matches any text, `{field:d}` digits, and `{field:w}`
    letters and digits. A field that comes twice must match the same text.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens = re.split(r"(\{[^{}]*\}|\*\*/|\*)", text.removeprefix("./"))
        self._shortest = self._compile(None)
        fields = [name for name in self._shortest.groupindex if not name.startswith("_")]
        for name in fields:
            if "subject" not in fields and name.casefold().startswith("sub"):
                raise UsageError(f"the pattern has the field {{{name}}} and no {{subject}}. Did you mean {{subject}}?")
        self._fields = fields
        self._may_be_ambiguous = any(len(_FIELD.findall(name)) > 1 for name in text.split("/"))

    def _compile(self, match: re.Match[str] | None) -> re.Pattern[str]:
        """Make fields as short as they can be; or, given a match, as long, with the wildcards held to that match."""
        expression = ""
        seen = set()
        for place, token in enumerate(self._tokens):
            if token in _WILDCARDS:
                expression += re.escape(match[f"_{place}"]) if match else f"(?P<_{place}>{_WILDCARDS[token]})"
            elif field := _FIELD.fullmatch(token):
                name = _ALIASES.get(field[1], field[1])
                repeat = "+" if match else "+?"
                expression += f"(?P={name})" if name in seen else f"(?P<{name}>{_CHARACTERS[field[2]]}{repeat})"
                seen.add(name)
            elif "{" in token or "}" in token:
                raise UsageError(
                    f"the pattern {self.text!r} has a bad field in {token!r}. Write fields as {{subject}}."
                )
            else:
                expression += re.escape(token)
        return re.compile(expression)

    def fields(self, path: str) -> dict[str, str] | None:
        """Give the fields of a path, or None if it does not match. Raise if it matches in more than one way."""
        match = self._shortest.fullmatch(path)
        if match is None:
            return None
        other = self._compile(match).fullmatch(path) if self._may_be_ambiguous else None
        differing = [name for name in self._fields if other and other[name] != match[name]]
        if other and differing:
            name = "subject" if "subject" in differing else differing[0]
            raise AmbiguityError(
                f"the pattern splits its name in more than one way: {name} may be {match[name]!r} or {other[name]!r}. "
                f"Narrow a field: {{{name}:d}} takes only digits, and {{{name}:w}} only letters and digits."
            )
        return {name: match[name] for name in self._fields}

    def fields_of_end(self, path: Path) -> dict[str, str] | None:
        """Give the fields of the shortest end of a path that matches."""
        ends = ("/".join(path.parts[-depth:]) for depth in range(1, len(path.parts)))
        return next((fields for fields in map(self.fields, ends) if fields is not None), None)
