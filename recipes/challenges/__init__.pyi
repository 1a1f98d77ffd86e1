from .judging import reproduce as reproduce
from .output import shortened as shortened
from .results import (
    DROP_REASONS as DROP_REASONS,
    Challenge as Challenge,
    Dropped as Dropped,
    Finding as Finding,
    Rerun as Rerun,
)
from .running import challenge as challenge
from .target import Target as Target, TargetCheck as TargetCheck
