"""What a trained model remembers of its training graph, and how a checkpoint holds that."""

import hashlib
import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor

from nodelight.data.encoding import Encoding
from nodelight.graph.sizes import Sizes
from nodelight.io.graph_tables import TEST


class TrainingSplit(NamedTuple):
    """Which nodes trained and validated, compressed, and a digest of their labels."""

    parts: str
    labels: str

    @classmethod
    def of(cls, parts: np.ndarray, y: Tensor) -> Self:
        seen = np.where(parts == TEST, -1, parts).astype(np.int8)
        return cls(zlib.compress(seen.tobytes()).hex(), hashlib.sha256(y.numpy()[seen >= 0].tobytes()).hexdigest())

    def seen_parts(self) -> np.ndarray:
        """Return ``TRAIN`` or ``VAL`` for each node that the model saw, and -1 for the rest."""
        return np.frombuffer(zlib.decompress(bytes.fromhex(self.parts)), np.int8)


@dataclass(frozen=True)
class Schema:
    """The record of a training graph. With it, a later table is read and encoded as that one was.

    Args:
        fingerprint: A digest of the ids, edges and features, which tells that graph from any other.
        encoding: How its columns became features.
        class_names: Its classes, in the order of the model's outputs.
        columns: The column that played each role, such as ``id`` or ``weight``.
        selection: The datamodule's settings that chose the split and the hold-out.
        seed: The run's seed.
        sizes: What the network's shape depends on.
        training_split: The split, if the graph had labels.
        seen_nodes: For a supervised task, a hash of each node that trained or validated, as ``pack`` writes them.
        seen_graph: Hashes of those nodes' ids and of a sample of the edges, which tell a later state of that graph.
        answered_types: If only some kinds of node had answers, their names.
    """

    fingerprint: str
    encoding: Encoding
    class_names: list[str]
    columns: dict[str, str]
    selection: dict[str, Any]
    seed: int
    sizes: Sizes
    training_split: TrainingSplit | None = None
    seen_nodes: str = ""
    seen_graph: dict[str, str] = field(default_factory=dict)
    answered_types: list[str] | None = None

    @staticmethod
    def pack(signatures: np.ndarray) -> str:
        """Return 64-bit hashes as text, which a checkpoint can hold."""
        return signatures.astype("<u8").tobytes().hex()

    @staticmethod
    def unpack(text: str) -> np.ndarray:
        """Return the hashes that ``pack`` wrote."""
        return np.frombuffer(bytes.fromhex(text), "<u8")

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as plain data, which loads with ``weights_only=True``."""
        split = self.training_split and self.training_split._asdict()
        return vars(self) | {"sizes": self.sizes._asdict(), "training_split": split}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Read what ``to_dict`` wrote."""
        split = saved["training_split"] and TrainingSplit(**saved["training_split"])
        fields: dict[str, Any] = saved | {"sizes": Sizes(**saved["sizes"]), "training_split": split}
        return cls(**fields)
