"""Pictures and pages for people: overlays, explanations and reports."""
