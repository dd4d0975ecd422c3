"""Graphs whose checkpointers have serializers of their own."""

import array
import io
import os
import pickle
import threading
from pathlib import Path
from typing import Any, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, StateGraph


class State(TypedDict, total=False):
    held: Any
    said: str


def graph_with(serializer, make, describe):
    nodes = [
        ("make", lambda state: {"held": make()}),
        ("wait", lambda state: {}),
        ("say", lambda state: {"said": describe(state["held"]), "held": None}),
    ]
    return StateGraph(State).add_sequence(nodes).add_edge(START, "make").compile(InMemorySaver(serde=serializer))


class Samples:
    """It says itself how it is pickled, and leaves a file behind when it is unpickled."""

    def __init__(self, values):
        self.values = array.array("i", values)

    def __getstate__(self):
        return self.values.tobytes()

    def __setstate__(self, state):
        Path(__file__).with_name("unpickled").touch()
        self.values = array.array("i", state)


def pickling():
    serializer = JsonPlusSerializer(pickle_fallback=True)
    return graph_with(serializer, lambda: Samples([1, 2]), lambda held: f"sum {sum(held.values)}")


def cyclic():
    def make():
        ring = {"name": "ring"}
        ring["next"] = ring
        return ring

    return graph_with(JsonPlusSerializer(pickle_fallback=True), make, lambda held: held["next"]["next"]["name"])


class Connection:
    def __init__(self, address):
        self.address = address
        self.lock = threading.Lock()


class Reconnecting(pickle.Pickler):
    def reducer_override(self, value):
        return (Connection, (value.address,)) if isinstance(value, Connection) else NotImplemented


class ConnectionSerializer:
    def dumps_typed(self, value):
        Reconnecting(buffer := io.BytesIO()).dump(value)
        return "connections", buffer.getvalue()

    def loads_typed(self, payload):
        return pickle.loads(payload[1])


def custom():
    return graph_with(ConnectionSerializer(), lambda: Connection("db1"), lambda held: f"at {held.address}")


class OneTimePad:
    def encrypt(self, plaintext):
        pad = os.urandom(len(plaintext))
        return "pad", pad + bytes(a ^ b for a, b in zip(plaintext, pad, strict=True))

    def decrypt(self, name, ciphertext):
        half = len(ciphertext) // 2
        return bytes(a ^ b for a, b in zip(ciphertext[:half], ciphertext[half:], strict=True))


def encrypting():
    serializer = EncryptedSerializer(OneTimePad(), JsonPlusSerializer(pickle_fallback=True))
    return graph_with(serializer, lambda: Samples([1, 2]), lambda held: f"sum {sum(held.values)}")
