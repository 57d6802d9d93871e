"""Matching text to categories inside an ONNX graph, as `data.text.canonical` does.

ONNX's StringNormalizer needs a locale that most containers lack, so each key becomes a regular
expression for all its spellings.
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache

import numpy as np

from steadfair.models.export.graph import Value, beside

_CHUNK = 64  # keys in one expression, which RE2 limits in size
_PLANE = 0x10000  # beyond it, only letter case is matched


def _escaped(char: str) -> str:
    return f"\\x{ord(char):02x}" if char.isascii() and not char.isalnum() else char


@cache
def _space() -> str:
    return "[" + "".join(_escaped(c) for c in map(chr, range(_PLANE)) if c.isspace()) + "]"


@cache
def _forms() -> dict[str, str]:
    """A piece of a key → the other single characters that become it, but for plain capitals."""
    forms: dict[str, str] = {}
    for char in map(chr, range(0x80, _PLANE)):
        piece = unicodedata.normalize("NFKC", char).casefold()
        # Pieces such as the `cm` of ㎝ are left out, as they would hide the `ss` of ß.
        unit = len(piece) > 1 and piece.isascii() and piece.isalnum() and len(char.casefold()) == 1
        if piece != char and not unit and " " not in piece:
            forms[piece] = forms.get(piece, "") + char
    return forms


@cache
def _piece(piece: str) -> str:
    if piece == " ":
        return _space() + "+"
    single = _escaped(piece) if len(piece) == 1 else ""
    whole = f"[{single}{_forms().get(piece, '')}]"
    parts = unicodedata.normalize("NFD", piece) if single else piece
    return whole if len(parts) == 1 else f"(?:{whole}|{''.join(map(_piece, parts))})"


def _spellings(key: str) -> str:
    pieces, at = [], 0
    while at < len(key):
        size = next((n for n in (3, 2) if key[at : at + n] in _forms()), 1)
        pieces.append(_piece(key[at : at + size]))
        at += size
    if not (whole := re.fullmatch(r"(-?)(0|[1-9][0-9]*)", key)):
        return "".join(pieces)
    sign = "[-−]" if whole[1] else "[-−+]?" if key == "0" else "[+]?"
    return f"{''.join(pieces)}|{sign}{whole[2]}(?:[.]0+|,00?)?"


def matched(text: Value, codes: Mapping[str, int]) -> Value:
    """Each row's code by its key, or −1. One expression finds each bit of the code."""
    distinct, _, rows = text.graph.node("Unique", [text.flat()], {"sorted": 0}, outputs=3)
    keys, tests, worth = sorted(codes, key=codes.__getitem__), [], []
    for start in range(0, len(keys), _CHUNK):
        chunk, least = keys[start : start + _CHUNK], codes[keys[start]]
        bits = (codes[chunk[-1]] - least).bit_length()
        sets = [(1 << b, [k for k in chunk if (codes[k] - least) >> b & 1]) for b in range(bits)]
        for value, members in [(least + 1, chunk), *(each for each in sets if each[1])]:
            pattern = f"(?i){_space()}*(?:{'|'.join(map(_spellings, members))}){_space()}*"
            tests.append(distinct.op("RegexFullMatch", pattern=pattern).column())
            worth.append(value)
    return rows.among(
        (beside(tests).doubles() * np.array(worth, float)).op("ReduceSum", [1], keepdims=0) - 1.0
    ).places()
