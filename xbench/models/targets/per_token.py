"""What question answerers and token classifiers share: a head with an output at every token."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

from torch import Tensor

from xbench.models.batch import Batch
from xbench.models.families import Readout
from xbench.models.network import Network
from xbench.models.targets.base import Target


class PerTokenHead(Target):
    """The head is read at the positions in a row's focus, and not where its family's is."""

    readout: ClassVar[Readout]
    predicts_focus = True

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        network.family = network.family and replace(network.family, head=None)
        network.readout = self.readout if network.family else None

    @property
    def is_decoder(self) -> bool:
        return any(getattr(child, "is_causal", False) for child in self.network.module.modules())

    def run(self, batch: Batch, embeds: Tensor | None = None, **options: Any) -> Any:
        return self.network.forward(batch, embeds, **options)
