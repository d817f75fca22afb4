"""What a camera's detections must and must not show. A new rule is a file and a row here."""

from typing import Any

from pydantic import ValidationInfo

from vedette.watching.config.fields import known_keys
from vedette.watching.rules.base import Rule
from vedette.watching.rules.crossing import Crossing
from vedette.watching.rules.normal import Normal
from vedette.watching.rules.present import Present

RULES: dict[str, type[Rule]] = {rule.kind: rule for rule in (Normal, Present, Crossing)}


def parse_rule(value: Any, info: ValidationInfo) -> Rule:
    """A site file's rule, of the kind that its keys select."""
    if not isinstance(value, dict) and value != "":
        return Rule.model_validate(value)  # which refuses all but a rule
    keys = known_keys(value or {}, dict.fromkeys(key for rule in RULES.values() for key in rule.model_fields))
    if len(kinds := keys.keys() & RULES) != 1:
        *others, last = (f"`{kind}`" for kind in RULES)
        raise ValueError(f"a rule needs exactly one of {', '.join(others)} and {last}")
    rule = RULES[kinds.pop()]
    if strays := keys.keys() - rule.model_fields:
        raise ValueError(f"`{min(strays)}` means nothing in a `{rule.kind}` rule")
    return rule.model_validate(keys, context=info.context)
