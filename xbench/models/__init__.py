"""Loading a model, tokenising for it, and running it for whatever is explained."""

from xbench.models.batch import ZERO, Batch, Encoded, Row
from xbench.models.engine import Engine
from xbench.models.loading import load_model
from xbench.models.model import Model
from xbench.models.targets.prompted import prompted

__all__ = ["ZERO", "Batch", "Encoded", "Engine", "Model", "Row", "load_model", "prompted"]
