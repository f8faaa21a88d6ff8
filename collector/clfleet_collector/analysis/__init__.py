"""Arrays in, verdicts out: no I/O, clock or chance. docs/statistics.md gives the method."""
