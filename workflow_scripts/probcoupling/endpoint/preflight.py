"""Find a wrong key, model or address before any job is queued."""

from contextlib import closing
from dataclasses import replace

from probcoupling.endpoint.connection import Connection
from probcoupling.endpoint.exchange import Request
from probcoupling.endpoint.settings import Endpoint


def check_endpoint(endpoint: Endpoint) -> None:
    """Send one tiny request, and raise `InputError` if it fails.

    A server's list of models would not do: it says nothing of quota, or of what this key may use.
    """
    request = Request(
        messages=[{"role": "user", "content": "Say OK."}], max_tokens=32, parse=lambda reply: reply
    )
    impatient = replace(
        endpoint, retries=min(endpoint.retries, 1), timeout=min(endpoint.timeout, 60)
    )
    with closing(Connection(impatient)) as connection:
        connection.send(request)
