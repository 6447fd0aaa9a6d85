"""One tiny request, which shows whether a server works and which model it runs."""

from contextlib import closing
from dataclasses import replace

from probcoupling.endpoint.connection import Connection
from probcoupling.endpoint.exchange import Request, read_completion
from probcoupling.endpoint.settings import Endpoint


def check_endpoint(endpoint: Endpoint) -> None:
    """Find a wrong key, model or address before any job is queued, and raise `InputError`.

    A server's list of models would not do: it says nothing of quota, or of what this key may use.
    """
    greet(endpoint)


def greet(endpoint: Endpoint) -> str:
    """Send a tiny request, and give the model that answered. `InputError` if none does."""
    impatient = replace(
        endpoint, retries=min(endpoint.retries, 1), timeout=min(endpoint.timeout, 60)
    )
    request = Request(
        messages=[{"role": "user", "content": "Say OK."}], max_tokens=32, parse=lambda reply: reply
    )
    with closing(Connection(impatient, patience=120)) as connection:
        reply = read_completion(connection.send(request))
        if reply.ending == "cut off" and not reply.model:  # It had no room to finish reasoning.
            reply = read_completion(connection.send(replace(request, max_tokens=None)))
    return reply.model
