"""A model in Spark's layout, on any of its file systems: `metadata`, and the model file in `data`."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pyarrow as pa
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWriter

from mlpcore.network.mlp import MLP
from mlpcore.network.modelfile import ModelFileError

if TYPE_CHECKING:
    from mlpcore.spark.models import NetworkModel

_PART_BYTES = 1 << 20


class ModelWriter(MLWriter):
    def __init__(self, model: NetworkModel) -> None:
        super().__init__()
        self._model = model

    def saveImpl(self, path: str) -> None:
        with TemporaryDirectory() as folder:
            self._model.network.save(file := Path(folder, "network.mlp"))
            content = file.read_bytes()
        starts = range(0, len(content), _PART_BYTES)
        parts = pa.table({"start": starts, "bytes": [content[i : i + _PART_BYTES] for i in starts]})
        DefaultParamsWriter.saveMetadata(self._model, path, self.sparkSession)
        self.sparkSession.createDataFrame(parts).coalesce(1).write.parquet(f"{path}/data")


class ModelReader(MLReader):
    def __init__(self, kind: type[NetworkModel]) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> NetworkModel:
        path = str(path)
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        if metadata["class"] != f"{self._kind.__module__}.{self._kind.__name__}":
            raise ValueError(f"{path} holds a {metadata['class']}, not a {self._kind.__name__}")
        model = self._kind(self._read_network(path))._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model

    def _read_network(self, path: str) -> MLP:
        parts = self.sparkSession.read.schema("start long, bytes binary").parquet(f"{path}/data").collect()
        with TemporaryDirectory() as folder:
            file = Path(folder, "network.mlp")
            file.write_bytes(b"".join(content for _, content in sorted(parts)))
            try:
                return MLP.load(file)
            except ModelFileError as error:
                raise ModelFileError(str(error).replace(str(file), path)) from None
