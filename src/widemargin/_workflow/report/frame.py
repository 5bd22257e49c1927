"""An SVG picture with two linear axes."""

import math
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from widemargin._workflow.report.markup import node

_LEFT, _RIGHT, _TOP, _BOTTOM = 68.0, 18.0, 22.0, 46.0


def picture(width: float, height: float, description: str) -> Element:
    return node(
        "svg",
        viewBox=f"0 0 {width:g} {height:g}",
        role="img",
        aria_label=description,
        style=f"max-width:{width:g}px",
    )


def label(text: str, x: float, y: float, anchor: str = "middle", kind: str = "") -> Element:
    return node(f"text{kind}", text, x=float(x), y=float(y), text_anchor=anchor)


def upright_label(text: str, y: float) -> Element:
    element = label(text, 0, 0, kind=".name")
    element.set("transform", f"translate(13 {y:g}) rotate(-90)")
    return element


class Frame:
    def __init__(
        self,
        size: tuple[float, float],
        limits: tuple[Sequence[float], Sequence[float]],
        names: tuple[str, str],
        *,
        counts: bool = False,
    ) -> None:
        """With `counts`, the upright axis has only whole numbers."""
        width, height = size
        self.svg = picture(width, height, f"{names[1]} against {names[0]}")
        self._across, self._up = map(_with_extent, limits)
        self._right, self._bottom = width - _RIGHT, height - _BOTTOM
        for value, text in _ticks(*self._up, (self._bottom - _TOP) / 45):
            if not counts or value == round(value):
                self.line((self._across[0], value), (self._across[1], value), "grid")
                self.svg.append(label(text, _LEFT - 7, self.y(value) + 4, "end"))
        for value, text in _ticks(*self._across, (self._right - _LEFT) / 75):
            x = self.x(value)
            self.add("line.axis", x1=x, x2=x, y1=self._bottom, y2=self._bottom + 4)
            self.svg.append(label(text, x, self._bottom + 18))
        self.add("line.axis", x1=_LEFT, x2=self._right, y1=self._bottom, y2=self._bottom)
        self.svg.append(label(names[0], (_LEFT + self._right) / 2, height - 7, kind=".name"))
        self.svg.append(upright_label(names[1], (_TOP + self._bottom) / 2))

    def x(self, value: float) -> float:
        return float(np.interp(value, self._across, (_LEFT, self._right)))

    def y(self, value: float) -> float:
        return float(np.interp(value, self._up, (self._bottom, _TOP)))

    def add(self, tag: str, *children: Element, **attributes: Any) -> None:
        self.svg.append(node(tag, *children, **attributes))

    def line(self, start: Sequence[float], end: Sequence[float], kind: str) -> None:
        (x1, y1), (x2, y2) = ((self.x(x), self.y(y)) for x, y in (start, end))
        self.add(f"line.{kind}", x1=x1, y1=y1, x2=x2, y2=y2)

    def mark(self, value: float, text: str, kind: str, anchor: str) -> None:
        """Draw an upright line, with its name above."""
        self.line((value, self._up[0]), (value, self._up[1]), kind)
        self.svg.append(label(text, self.x(value), _TOP - 7, anchor, ".name"))


def _with_extent(limits: Sequence[float]) -> tuple[float, float]:
    low, high = map(float, limits)
    if high - low > max(1e-12 * abs(high), 1e-300):
        return low, high
    room = abs(high) / 10 if abs(high) > 1e-290 else 1
    return low - room, high + room


def _ticks(low: float, high: float, most: float) -> list[tuple[float, str]]:
    """Return round values, each with the digits that tell it from its neighbours."""
    power = math.floor(math.log10((high - low) / most))
    step = next(k * 10.0**power for k in (1, 2, 5, 10) if k * 10.0**power >= (high - low) / most)
    largest, place = max(abs(low), abs(high)), math.floor(math.log10(step) + 1e-9)
    digits = max(math.floor(math.log10(largest)) - place + 1, 1)
    form = f",.{max(-place, 0)}f" if 1e-3 <= largest < 1e6 else f".{digits}g"
    values = (k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1))
    return [(value, format(value, form).replace("-", "−", value < 0)) for value in values]
