"""What the daemon does by itself: baselines, schedules, checks on driver changes, and alerts."""
