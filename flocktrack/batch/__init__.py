"""Many recordings under one gap and one model."""

from flocktrack.batch.season import Batch, track_batch
from flocktrack.batch.summary import Outcome

__all__ = ["Batch", "Outcome", "track_batch"]
