"""A small recipe app, its backend, and a simulation of its users."""

from pathlib import Path

PLAN = Path(__file__).with_name("plan.toml")
SETTINGS = (
    *("metric_units", "keep_awake", "dark_mode", "notifications", "autoplay", "large_text"),
    *("offline_copy", "vegetarian", "voice_steps", "gluten_free", "family_sharing"),
    "beta_features",
)
