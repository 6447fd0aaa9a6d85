from tests.endpoint.conftest import short_pauses  # noqa: F401
