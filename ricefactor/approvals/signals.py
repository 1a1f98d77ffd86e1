"""Where other apps join the gate. Each signal is sent with `proposal`."""

from dataclasses import dataclass
from enum import IntEnum

from django.dispatch import Signal


class Blocks(IntEnum):
    """How much an unmet requirement holds up. Each level includes those before it."""

    #: Only a person may approve.
    AUTO_APPROVAL = 1
    #: Approvals are recorded, but the proposal stays pending.
    COMPLETION = 2
    #: An attempt to approve is refused.
    APPROVAL = 3


@dataclass(frozen=True)
class Unmet:
    """Something still missing, in words that say what to do."""

    code: str
    message: str
    blocks: Blocks = Blocks.COMPLETION


@dataclass(frozen=True)
class CheckSummary:
    """One check's outcome for the proposal's current digest."""

    name: str
    status: str
    output: str
    required: bool = True
    fails_on_base: bool = False


#: Receivers return a list of `Unmet`, and call `gate.reconsider` whenever their answer changes.
requirements = Signal()
#: Receivers return a list of `CheckSummary`.
check_results = Signal()
