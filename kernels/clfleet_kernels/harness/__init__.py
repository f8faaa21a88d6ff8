"""Building, calibrating, timing and verifying, in one place for every benchmark."""
