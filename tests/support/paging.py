from tests.support.node import ok


def pages(http, link):
    while link:
        response = http.get(link)
        yield ok(response)
        link = response.links.get("next", {}).get("url")
