"""A made-up shop to crawl: 240 products in four categories, and many of them in two.

With --night 2 or more, some prices differ, two products have gone and one is new.
"""

import argparse
import contextlib
import re
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar

CATEGORIES = ["kitchen", "garden", "office", "travel"]
MATERIALS = ["Bamboo", "Brass", "Canvas", "Copper", "Cork", "Enamel", "Glass", "Linen", "Oak", "Slate", "Steel", "Wool"]
THINGS = ["basket", "box", "brush", "flask", "hook", "jar", "lamp", "mat", "stool", "tray"]
NAMES = [f"{material} {thing}, {size}" for material in MATERIALS for thing in THINGS for size in ("small", "large")]
PAGE_SIZE = 20


def categories_of(product: int) -> list[str]:
    count = 2 if product % 3 == 0 else 1
    return [CATEGORIES[(product + step) % len(CATEGORIES)] for step in range(count)]


def products_on(night: int) -> dict[int, float]:
    """Each product's price. Every twentieth is two euros off on even nights."""
    prices = {product: 4 + product * 37 % 90 + 0.95 for product in range(len(NAMES))}
    if night % 2 == 0:
        prices.update({product: prices[product] - 2 for product in range(1, len(NAMES), 20)})
    if night > 1:
        del prices[5], prices[6]
        prices[len(NAMES)] = 99.95
    return prices


def name_of(product: int) -> str:
    return NAMES[product] if product < len(NAMES) else "Walnut bench"


def category_links(categories: list[str]) -> str:
    return " ".join(f'<a class="category" href="/category/{name}/1">{name}</a>' for name in categories)


def listing(category: str, page: int, prices: dict[int, float]) -> str:
    products = [product for product in prices if category in categories_of(product)]
    shown = products[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    links = "".join(f'<li><a class="product" href="/product/{number}">{name_of(number)}</a></li>' for number in shown)
    more = f'<a class="next" href="/category/{category}/{page + 1}">More</a>'
    return f"<h1>{category}</h1><ul>{links}</ul>{more if page * PAGE_SIZE < len(products) else ''}"


def details(product: int, price: float) -> str:
    return (
        f'<h1>{name_of(product)}</h1><p class="sku">SKU-{product:04}</p>'
        f'<p>€<span class="price">{price:.2f}</span></p>{category_links(categories_of(product))}'
    )


def page_at(path: str, prices: dict[int, float]) -> str | None:
    if path == "/":
        return f"<h1>The shop</h1>{category_links(CATEGORIES)}"
    if (match := re.fullmatch(r"/category/(\w+)/(\d{1,4})", path)) and match[1] in CATEGORIES:
        return listing(match[1], int(match[2]), prices)
    if (match := re.fullmatch(r"/product/(\d{1,4})", path)) and int(match[1]) in prices:
        return details(int(match[1]), prices[int(match[1])])
    return None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    prices: ClassVar[dict[int, float]]

    def do_GET(self) -> None:
        page = page_at(self.path, self.prices)
        body = f"<!doctype html><title>The shop</title>{page or 'No such page'}".encode()
        self.send_response_only(HTTPStatus.OK if page else HTTPStatus.NOT_FOUND)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        if isinstance(self.server, Server) and self.server.redesigned:
            body = body.replace(b'class="price"', b'class="amount"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    # Several spiders open their connections at the same moment.
    request_queue_size = 128
    redesigned = False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--redesigned", action="store_true", help="a layout in which the spider finds no prices")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one")
    parser.add_argument("--night", type=int, default=1, help="the shop as it is on this night")
    args = parser.parse_args()
    Handler.prices = products_on(args.night)
    with Server((args.host, args.port), Handler) as server, contextlib.suppress(KeyboardInterrupt):
        server.redesigned = args.redesigned
        print(f"http://{args.host}:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
