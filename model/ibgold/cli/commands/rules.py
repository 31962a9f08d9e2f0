import difflib

import click

import ibgold.capture.rules  # noqa: F401 (it adds the rules of the readers)
from ibgold.check.rule import RULES
from ibgold.cli.common import show
from ibgold.errors import InputError
from ibgold.report.rulebook import rule_list, rule_page


@click.command()
@click.argument("rule_id", metavar="[ID]", required=False)
def rules(rule_id: str | None) -> None:
    """List the rules, or explain one."""
    if rule_id is None:
        show(rule_list())
    elif rule := RULES.get(rule_id.lower()):
        show(rule_page(rule))
    else:
        near = difflib.get_close_matches(rule_id.lower(), RULES, n=1)
        hint = f"did you mean {near[0]}?" if near else "`ibgold rules` lists them"
        raise InputError(f"there is no rule {rule_id!r}; {hint}")
