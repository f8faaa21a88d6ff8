"""All of the agent that depends on Linux: driver registration, /proc and /sys, processes."""
