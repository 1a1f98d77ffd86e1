"""Where other apps join an artifact's way from submission to apply."""

from django.dispatch import Signal

#: Sent with `envelope` when one is submitted. A receiver that knows its type may raise a `Refusal`.
validating = Signal()
#: Sent with `artifact` and `actor`, inside the transaction that makes a revision ready for review.
prepared = Signal()
#: Sent with `artifact`, `run` and `log`, under the repository's lock, just before an approved change is
#: written. A receiver stops it by raising a `Refusal`.
applying = Signal()
