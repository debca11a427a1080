"""Types that pydantic validates."""
