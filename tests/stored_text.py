"""All that a store holds as one text, in which to look for what must not be there."""

import base64
import re

from stepscope.history.manager import record_store_of
from stepscope.history.records import Body
from stepscope.values.tree import dumps


def text_of_records(record_store):
    """Each record with its blobs unpacked, and then the bytes that values hold as base64."""
    classes = {cls.kind: cls for cls in Body.__subclasses__()}
    bodies = [record_store.open(classes[record.kind], [record]) for record in record_store.everything()]
    text = dumps(bodies).decode()
    encoded = re.findall(r'"\$":"(?:bytes|bytearray|str)","v":"([^"]*)"', text)
    return text + "".join(base64.b64decode(each).decode("latin-1") for each in encoded)


def stored_text(manager):
    return text_of_records(record_store_of(manager))
