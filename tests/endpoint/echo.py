"""A model that repeats its prompt as JSON, and the request that reads its reply."""

import json

from probcoupling.endpoint.exchange import Request, Unusable

SECRET = "sk-made-up-for-this-test"


def echo(body):
    return json.dumps(body["messages"][0]["content"])


def parse(reply):
    if reply.ending != "complete":
        raise Unusable(reply.ending)
    try:
        return json.loads(reply.text)
    except ValueError:
        raise Unusable("malformed") from None


def request(text="hello", **fields):
    return Request(**{"messages": [{"role": "user", "content": text}], "parse": parse} | fields)
