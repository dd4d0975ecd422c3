"""The texts that a request offers for the fields of its answer."""

import re
from typing import Any, NamedTuple

from stepscope.values.parts import fields_of
from stepscope.values.schemas import Schema
from stepscope.values.tree import Tree

_LONG_TEXT = 200
_REMARK = re.compile(
    r"\b(comment|reason|feedback|note|remark|explanation|justification|rationale|instruction)s?\b|备注|理由|意见|原因"
)


class Offer(NamedTuple):
    """What there is to start from, for one field of an answer."""

    prefill: Any = None
    """JSON data, with which the field is filled."""
    asked: Tree = None
    """The part of the request that goes with the field. If it is text, a click puts it into the field."""
    source: str = ""
    """The name of that part. It is empty for the request as a whole."""

    def for_key(self, key: str) -> "Offer":
        """For one field of a record."""
        prefill = self.prefill.get(key) if isinstance(self.prefill, dict) else None
        return Offer(prefill, fields_of(self.asked).get(key), key)

    def for_text(self) -> "Offer":
        """For an answer that is just text, which has no name to go by. It gets the request's one long text."""
        long_texts = [(key, each) for key, each in fields_of(self.asked).items() if is_long(each)]
        if self.source or len(long_texts) != 1:
            return self
        key, text = long_texts[0]
        return Offer(self.prefill, text, key)

    @property
    def request_text(self) -> str:
        return self.asked if type(self.asked) is str and self.asked.strip() else ""

    @property
    def prefilled_text(self) -> str:
        return self.prefill if isinstance(self.prefill, str) else ""

    @property
    def text(self) -> str:
        """The one that changes are shown against."""
        return self.prefilled_text or self.request_text


def is_long(text: object) -> bool:
    return type(text) is str and (len(text) > _LONG_TEXT or len(text.strip().splitlines()) > 1)


def is_long_by_schema(schema: Schema) -> bool:
    most = schema.get("maxLength")
    return schema.get("format") in ("multiline", "long_text") or (isinstance(most, int) and most > _LONG_TEXT)


def is_remark(name: str) -> bool:
    """Whether a field of this name is for a remark on the answer, such as a comment."""
    return bool(_REMARK.search(name.lower().replace("_", " ")))


def fields_holding(request: Tree, texts: list[str]) -> frozenset[str]:
    """The names of the request's fields that are among the texts. The empty name stands for the request itself."""
    parts = fields_of(request) or {"": request}
    return frozenset(key for key, part in parts.items() if type(part) is str and part and part in texts)
