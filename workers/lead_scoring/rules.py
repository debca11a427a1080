"""Research and judging by fixed rules. The weights are made up for the example, and read nothing but the row."""

import re
import unicodedata

from .leads import Facts, Lead, Score, tier_of

_TARGET_INDUSTRIES = {"software", "logistics", "finance", "healthcare"}
_SIZE_POINTS = {"small": 5, "mid-size": 20, "large": 15}

# For each signal, the words that show it and its points.
_SIGNALS = {
    "asked for a demo": (r"demo|trial|pilot", 20),
    "asked about prices": (r"pric(e|es|ing)|quote", 15),
    "has a deadline": (r"urgent|deadline|this quarter", 10),
    "uses a competitor": (r"competitor", -15),
    "does not want contact": (r"unsubscribed?|not interested", -100),
}


def _words(text: str) -> str:
    """Without the case, spacing and punctuation that the rules should not depend on."""
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))


async def research(lead: Lead) -> Facts:
    days = (lead.last_contact - lead.first_contact).days if lead.first_contact and lead.last_contact else 0
    return Facts(
        size="small" if lead.employees < 50 else "mid-size" if lead.employees < 1000 else "large",
        target_industry=_words(lead.industry) in _TARGET_INDUSTRIES,
        days_in_contact=days,
        signals=[name for name, (words, _) in _SIGNALS.items() if re.search(rf"\b({words})\b", _words(lead.notes))],
    )


async def judge(lead: Lead, facts: Facts) -> Score:
    earned = {f"{facts.size} company": _SIZE_POINTS[facts.size]}
    if facts.target_industry:
        earned["target industry"] = 20
    if lead.budget_usd:
        earned[f"budget of ${lead.budget_usd:,.0f}"] = 20 if lead.budget_usd >= 25_000 else 10
    if facts.days_in_contact >= 14:
        earned[f"in contact for {facts.days_in_contact} days"] = 5
    earned |= {signal: _SIGNALS[signal][1] for signal in facts.signals}
    points = max(0, min(100, sum(earned.values())))
    reasons = [f"{reason} ({worth:+})" for reason, worth in earned.items()]
    return Score(company=lead.company, points=points, tier=tier_of(points), reasons=reasons)
