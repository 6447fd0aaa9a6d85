"""The error that users see without a traceback."""

from typing import Any


class InputError(ValueError):
    """Something the user can fix. The message names the file or key, the fault and the fix."""


def require(condition: object, message: str) -> None:
    """Raise `InputError` with `message` unless `condition` holds."""
    if not condition:
        raise InputError(message)


def model_name(model: Any) -> str:
    """How a message names a loaded model."""
    return f"{model.name_or_path or 'This model'} (type {model.config.model_type})"
