"""Storing a charge as soon as an agent's call has a cost, so that a killed worker loses none."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from django.db import InterfaceError, OperationalError, connection, transaction

from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal
from ricefactor.messaging import wakeups
from ricefactor.spending.holding import hold_queued_runs
from ricefactor.spending.models import Charge

#: While the database cannot be used, a charge is tried this often, a second apart.
_TRIES = 30

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Meter:
    """Charges one agent's work on one proposal. It serves as the `charge` of the agent's `Profile`."""

    proposal: Proposal
    person: User
    purpose: Charge.Purpose
    agent: str
    #: The model that the agent is set up with, for a cost whose model was not seen.
    model_name: str = ""
    is_own_key: bool = False

    def __call__(self, usd: float, model_name: str) -> None:
        if usd > 0:
            # The caller may be in an event loop, where Django refuses to query, or in a transaction.
            with ThreadPoolExecutor(1, thread_name_prefix="charge") as thread:
                thread.submit(self._store_patiently, usd, model_name or self.model_name).result()

    def _store_patiently(self, usd: float, model_name: str) -> None:
        for _ in range(_TRIES):
            try:
                self._store(usd, model_name)
            except (OperationalError, InterfaceError):
                time.sleep(1)
            else:
                return
            finally:
                connection.close()
        logger.error("Could not store a charge of $%.4f for %s.", usd, self.proposal.pk)

    @transaction.atomic
    def _store(self, usd: float, model_name: str) -> None:
        repository = self.proposal.repository
        assert repository is not None
        Charge.objects.create(
            repository=repository,
            person=self.person,
            agent=self.agent,
            model_name=storable(model_name, 200),
            proposal=self.proposal,
            purpose=self.purpose,
            cost_usd=usd,
            is_own_key=self.is_own_key,
        )
        transaction.on_commit(lambda: hold_queued_runs(repository, self.person), robust=True)
        wakeups.announce(wakeups.CHANGES)
