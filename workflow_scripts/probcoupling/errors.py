"""The error that users see without a traceback."""


class InputError(ValueError):
    """Something the user can fix. The message names the file or key, the fault and the fix."""


def require(condition: object, message: str) -> None:
    """Raise `InputError` with `message` unless `condition` holds."""
    if not condition:
        raise InputError(message)
