from .results import (
    DROP_REASONS as DROP_REASONS,
    Challenge as Challenge,
    Dropped as Dropped,
    Finding as Finding,
    Rerun as Rerun,
)
from .target import Target as Target, TargetCheck as TargetCheck
