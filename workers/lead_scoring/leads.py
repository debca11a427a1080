"""A lead, what is found out about it, and its score."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

Tier = Literal["hot", "warm", "cold"]


class Lead(BaseModel):
    company: str = Field(min_length=1)
    industry: str
    employees: int = Field(ge=1)
    budget_usd: float | None = Field(default=None, ge=0)
    first_contact: date | None = None
    last_contact: date | None = None
    notes: str = ""


class Facts(BaseModel):
    """`signals` are what the notes show, such as "asked for a demo"."""

    size: Literal["small", "mid-size", "large"]
    target_industry: bool
    days_in_contact: int
    signals: list[str]


class Score(BaseModel):
    company: str
    points: int = Field(ge=0, le=100)
    tier: Tier
    reasons: list[str]


def tier_of(points: int) -> Tier:
    return "hot" if points >= 70 else "warm" if points >= 40 else "cold"
