"""Types that msgspec validates."""
