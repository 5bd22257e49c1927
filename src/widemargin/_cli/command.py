"""A Typer command on which no option overrules an earlier one."""

from collections import Counter
from typing import Any

from typer import BadParameter
from typer.core import TyperCommand


class Command(TyperCommand):
    """Typer keeps an option's last value, so `--target a --target b` would make `a` a feature."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = list(args)  # parsing uses them up
        rest = super().parse_args(ctx, args)
        _, _, given = self.make_parser(ctx).parse_args(list(words))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                self._require_one_value(option, ctx, words)
        return rest

    def _require_one_value(self, option: Any, ctx: Any, words: list[str]) -> None:
        # The parser tells only the last value, so it is asked after each word in turn.
        parser = self.make_parser(self.context_class(self, resilient_parsing=True))
        states = (parser.parse_args(words[: end + 1])[0] for end in range(len(words)))
        first, *later = dict.fromkeys(one[option.name] for one in states if option.name in one)
        for other in later:
            if option.process_value(ctx, other) != option.process_value(ctx, first):
                both = " and ".join(option.opts + option.secondary_opts)
                both = both if option.is_flag else f"{first!r} and {other!r}"
                raise BadParameter(f"it takes one value, and got both {both}", ctx, option)
