"""The page as a tree. Strings only ever become text or attribute values, which are escaped."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, tostring

from widemargin._workflow.wording import visible

_MOST_OPEN_LINES = 20


def node(tag: str, *children: Element | str, **attributes: Any) -> Element:
    """`tag` may carry CSS classes, as in "td.number". In attributes, "_" stands for "-"."""
    name, *classes = tag.split(".")
    element = Element(name, {"class": " ".join(classes)} if classes else {})
    for key, value in attributes.items():
        text = f"{value:.2f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)
        element.set(key.replace("_", "-"), visible(text))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + visible(child)
        else:
            element.text = (element.text or "") + visible(child)
    return element


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], numbers_from: int) -> Element:
    def line(tag: str, cells: Sequence[str]) -> Element:
        kinds = (tag + ".number" * (place >= numbers_from) for place in range(len(cells)))
        return node("tr", *map(node, kinds, cells))

    body = node("tbody", *(line("td", row) for row in rows))
    whole = node("div.scrolls", node("table", node("thead", line("th", heads)), body))
    if len(body) <= _MOST_OPEN_LINES:
        return whole
    return node("details", node("summary", f"Show all {len(body):,} lines"), whole)


def captioned(picture: Element, caption: str) -> Element:
    return node("figure", picture, node("figcaption", caption))


def terms(lines: Mapping[str, str]) -> Element:
    """Return a list of titled facts, each of one line or several."""
    listing = node("dl")
    for title, text in lines.items():
        listing.append(node("dt", title))
        listing.append(node("dd", *(node("div", line) for line in text.split("\n"))))
    return listing


def document(title: str, style: str, *body: Element) -> bytes:
    sheet = Element("style")
    sheet.text = style
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    head = node(
        "head",
        node("meta", charset="utf-8"),
        node("meta", http_equiv="Content-Security-Policy", content=policy),
        node("meta", name="viewport", content="width=device-width, initial-scale=1"),
        node("title", title),
        sheet,
    )
    page = node("html", head, node("body", node("main", *body)), lang="en")
    return f"<!DOCTYPE html>\n{tostring(page, 'unicode', method='html')}\n".encode()
