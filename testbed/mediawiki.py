"""A server on loopback that answers title queries as MediaWiki's API documents them."""

import unicodedata
from contextlib import contextmanager
from urllib.parse import parse_qsl, quote, urlsplit

from probcoupling.data.entities.names import NameCheck
from testbed.loopback import listen

CONTACT = "operator@example.org"
MAXLAG = 200, {"error": {"code": "maxlag", "lag": 7}}, {"Retry-After": "5"}


class Wiki:
    """`failures` are sent, in order, in place of the first answers."""

    def __init__(self, pages, redirects, failures):
        self.pages, self.redirects, self.failures = pages, redirects, list(failures)
        self.queries, self.agents, self.api = [], [], None

    def check(self, contact=CONTACT):
        return NameCheck(method="wikipedia", contact=contact, api=self.api)

    def respond(self, handler):
        parameters = dict(parse_qsl(urlsplit(handler.path).query))
        self.queries.append(parameters)
        self.agents.append(handler.headers["User-Agent"])
        if self.failures:
            return self.failures.pop(0)
        titles = parameters["titles"].split("|")
        if len(titles) > 50:
            return 200, {"error": {"code": "toomanyvalues"}}, {}
        query = {"normalized": [], "redirects": [], "pages": []}
        for title in titles:
            page = self._resolve(title, query)
            if page not in query["pages"]:
                query["pages"].insert(0, page)  # pages do not come in the order asked
        return 200, {"batchcomplete": True, "query": {k: v for k, v in query.items() if v}}, {}

    def _resolve(self, title, query):
        if set(title) & set("<>[]{}"):
            return {"title": title, "invalid": True, "invalidreason": "invalid characters"}
        if (composed := unicodedata.normalize("NFC", title)) != title:
            query["normalized"].append({"fromencoded": True, "from": quote(title), "to": composed})
        title = composed[0].upper() + composed[1:].replace("_", " ")
        if title != composed:
            query["normalized"].append({"fromencoded": False, "from": composed, "to": title})
        while title in self.redirects:
            query["redirects"].append({"from": title, "to": self.redirects[title]})
            title = self.redirects[title]
        state = {"pageid": 1} if title in self.pages else {"missing": True}
        return {"ns": 0, "title": title, **state}


@contextmanager
def serve_wiki(pages=(), redirects=None, failures=()):
    wiki = Wiki(pages, redirects or {}, failures)
    with listen(wiki.respond) as address:
        wiki.api = f"{address}/w/api.php"
        yield wiki
