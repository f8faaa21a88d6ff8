"""The ways in which a benchmark ends without a value. Each message becomes the result's reason."""


class Unsupported(Exception):
    """The device or its driver cannot do this, and does not claim to."""


class Wrong(Exception):
    """The device computed something other than the reference."""


class BuildFailed(Exception):
    """The driver's compiler rejected code that it should take."""
