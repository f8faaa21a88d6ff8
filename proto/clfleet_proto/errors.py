"""Errors that reach the user as one line and an exit code."""


class Failure(Exception):
    """An expected failure. Its message names the cause and the cure."""

    exit_code = 1


class BadInput(Failure):
    """A wrong call, or input that cannot be used."""

    exit_code = 2


class Refused(Failure):
    """The collector answered, and said no."""

    exit_code = 3


class Unreachable(Failure):
    """The collector did not answer. Trying again may help."""

    exit_code = 3


class TooFast(Failure):
    """More than a stated rate. Trying again later will help."""

    exit_code = 3
