"""The old name of `object_schema`, which the reader of lessons still imports."""

from stepscope.design.model.object_schema import object_schema as record

__all__ = ["record"]
