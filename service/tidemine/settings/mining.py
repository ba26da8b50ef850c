"""What counts as a pattern: thresholds, rules and limits."""

from fractions import Fraction
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from tidemine.settings.constraints import Constraints
from tidemine.settings.constraints import Count as Count
from tidemine.settings.recommend import RecommendSettings
from tidemine.settings.shards import ShardSettings

RuleKind: TypeAlias = Literal["productive", "single", "all", "basis", "none"]
Measure: TypeAlias = Literal[
    "support", "confidence", "lift", "leverage", "conviction", "jaccard", "p_value"
]


def _exact(value: object) -> Fraction | None:
    """A number as it was typed, so that 0.07 is 7/100 and not the nearest float."""
    if isinstance(value, float) and 0 < value < 1e9:
        # 5 / 6 was typed as a division, and means 5/6.
        simple = Fraction(value).limit_denominator(10**7)
        if float(simple) == value:
            return simple
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%")) if "/" not in text else 0.0
        # Fraction would expand an exponent such as 1e999999999 digit by digit.
        if not abs(number) < 1e18:
            return None
        if number == 0 and "/" not in text:
            return Fraction(0)
        return Fraction(text[:-1]) / 100 if text.endswith("%") else Fraction(text)
    except (ValueError, ZeroDivisionError):
        return None


def _support(value: object) -> Fraction:
    share = _exact(value)
    if share is None or not 0 < share <= 1:
        raise ValueError(
            f"must be above 0 and at most 1, not {value!r}: write 0.05 or 5% for a share of the "
            "window, or give a number of transactions with --min-count"
        )
    return share


def share(value: object) -> Fraction:
    share = _exact(value)
    if share is None or not 0 <= share <= 1:
        raise ValueError(f"must be from 0 to 1, such as 0.6 or 60%, not {value!r}")
    return share


def _lift(value: object) -> Fraction:
    ratio = _exact(value)
    if ratio is None or ratio < 0:
        raise ValueError(f"must be a number from 0 to 1e18, such as 1.5, not {value!r}")
    return ratio


class MiningSettings(ShardSettings, RecommendSettings, Constraints):
    min_support: Annotated[Fraction, BeforeValidator(_support)] | None = None
    """Least share of the window that is frequent, as 0.01 or 1%."""
    min_count: Count | None = None
    """Least number of transactions that is frequent."""
    top: Count | None = None
    """Follow the data: the highest threshold that gives this many closed itemsets. With no
    threshold at all, 1000."""
    min_confidence: Annotated[Fraction, BeforeValidator(share)] = Fraction(1, 2)
    """Least confidence of a rule, as 0.5 or 50%."""
    min_lift: Annotated[Fraction, BeforeValidator(_lift)] | None = None
    """Least lift of a rule."""
    max_p_value: Annotated[float, Field(gt=0, le=1)] | None = None
    """Highest p-value of a rule, by Fisher's exact test against each rule with one antecedent item
    fewer. With it, messages have p-values: 1 adds them and cuts nothing."""
    rules: RuleKind = "productive"
    """Which rules to give: those that beat every simpler one, those with one consequent, all, or a
    basis from which all follow."""
    engine: Literal["closed", "maximal", "lattice"] = "closed"
    """How itemsets are kept."""
    max_itemsets: Count = 1_000_000
    """Most closed itemsets in a window. Past it, the threshold rises to one that fits."""
    max_rules: Count = 1_000_000
    """Most rules in a window. Past it, the rules' own threshold rises to one that fits."""

    @model_validator(mode="after")
    def _constraints_agree(self) -> Self:
        if len(self.consequent) > 1 and self.rules in ("productive", "single"):
            raise ValueError(
                f"{self.rules} rules have one item as their consequent: name one, or ask for the "
                "kind all or basis"
            )
        if self.recommend and self.required:
            raise ValueError(
                "recommend needs the patterns of every item, so it cannot be used with "
                "containing, antecedent or consequent"
            )
        return self
