"""The metadata of an ONNX file, read and written without the large `onnx` package.

Protobuf keeps the fields that a schema does not name, so the schema here names only the metadata.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_METADATA_PROPS = 14  # Its field number in ModelProto, in onnx.proto.


def split(content: bytes) -> tuple[bytes, dict[str, str]]:
    """The file without its metadata, and the metadata."""
    model = _model_class().FromString(content)
    entries = {entry.key: entry.value for entry in model.metadata_props}
    model.ClearField("metadata_props")
    return model.SerializeToString(), entries


def join(graph: bytes, entries: Mapping[str, str]) -> bytes:
    """The reverse of `split`."""
    model = _model_class().FromString(graph)
    for key, value in entries.items():
        model.metadata_props.add(key=key, value=value)
    return model.SerializeToString()


@cache
def _model_class() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="metadata.proto", syntax="proto3")
    entry = schema.message_type.add(name="Entry")
    for number, name in enumerate(("key", "value"), 1):
        entry.field.add(name=name, number=number, type=field.TYPE_STRING)
    schema.message_type.add(name="Model").field.add(
        name="metadata_props", number=_METADATA_PROPS, label=field.LABEL_REPEATED, type_name="Entry"
    )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
