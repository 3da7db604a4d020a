"""Streaming a model's weights into its file, or beside it where protobuf cannot hold them."""

from collections.abc import Mapping

from onnx import GraphProto, ModelProto, TensorProto

from pycomp.dialects.core import Output, TensorData, WeightFile

MAX_FILE_BYTES = 2**31 - 1
_PAGE = 4096  # so that runtimes can map external data into memory
_DATA_SUFFIX = ".onnx.data"


def write_files(model: ModelProto, weights: Mapping[str, TensorData], output: Output) -> None:
    """Protobuf merges a message's fields in any order, so initializers can follow the rest."""
    inline = dict(weights)
    if model.ByteSize() + _length(inline) + len(_field(1, MAX_FILE_BYTES)) > MAX_FILE_BYTES:
        large = {name: inline.pop(name) for name, data in weights.items() if not data.is_small}
        _write_external(model.graph, large, output)
    graph = model.graph.SerializeToString()
    model.ClearField("graph")
    file = output.open(".onnx")
    file.write(model.SerializeToString())
    file.write(_field(ModelProto.GRAPH_FIELD_NUMBER, len(graph) + _length(inline)) + graph)
    for name, data in inline.items():
        file.write(_preamble(name, data))
        file.writelines(data.chunks())


def _write_external(graph: GraphProto, weights: Mapping[str, TensorData], output: Output) -> None:
    location = output.stem + _DATA_SUFFIX
    file = WeightFile(output.open(_DATA_SUFFIX), _PAGE)
    for name, data in weights.items():
        tensor = _header(name, data)
        tensor.data_location = TensorProto.EXTERNAL
        entries = {"location": location, "offset": file.add(data), "length": data.nbytes}
        for key, value in entries.items():
            tensor.external_data.add(key=key, value=str(value))
        graph.initializer.append(tensor)
    output.note(f"The model is over 2 GB, so its weights are in {location}. Keep the two together.")


def _header(name: str, data: TensorData) -> TensorProto:
    return TensorProto(name=name, data_type=data.dtype.code, dims=data.shape)


def _preamble(name: str, data: TensorData) -> bytes:
    """An initializer of the graph, up to where its elements begin."""
    head = _header(name, data).SerializeToString()
    head += _field(TensorProto.RAW_DATA_FIELD_NUMBER, data.nbytes)
    return _field(GraphProto.INITIALIZER_FIELD_NUMBER, len(head) + data.nbytes) + head


def _length(weights: Mapping[str, TensorData]) -> int:
    return sum(len(_preamble(name, data)) + data.nbytes for name, data in weights.items())


def _field(number: int, length: int) -> bytes:
    """The tag and the length that precede a message or a run of bytes."""
    return _varint(number << 3 | 2) + _varint(length)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
