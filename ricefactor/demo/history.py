"""What was decided before the demo opens, so that the queue and Insights have something to show."""

from executor.code import Edit
from executor.sandbox import probe
from ricefactor.approvals.actions import approve, reject, request_changes
from ricefactor.artifacts.actions import Submission, revise, undo
from ricefactor.artifacts.models import Artifact
from ricefactor.demo.shop import CODER, STYLIST, WRITER, Shop
from ricefactor.runs.dispatch import is_inline, run_inline

_FIRST = "Say what the shop is"


def add_history(shop: Shop) -> None:
    """Land, send back, undo and reject a few changes. Each is checked and landed here, before the next."""
    if shop.has(_FIRST):
        return
    was_inline = is_inline()
    run_inline()
    try:
        _decide(shop)
    finally:
        run_inline(was_inline)


def _decide(shop: Shop) -> None:
    def edit(path: str, old: str, new: str) -> Submission:
        return Submission(edits=[Edit(path, old, new)])

    def land(artifact: Artifact) -> None:
        artifact.refresh_from_db()
        approve(shop.colleague, artifact, artifact.review_digest)
        artifact.refresh_from_db()

    land(shop.propose(WRITER, _FIRST, edit("README.md", "A very small shop", "A very small tea shop")))

    old = "What the shop sells."
    revised = shop.propose(WRITER, "Describe the catalog", edit("shop/catalog.py", old, "Stuff."))
    request_changes(shop.colleague, revised, revised.review_digest, "Please say *what* it sells.")
    revise(revised.author, revised, edit("shop/catalog.py", old, "The teas that the shop sells."))
    land(revised)

    land(undone := shop.propose(CODER, "Raise the price of Assam", edit("shop/catalog.py", "850", "950")))
    land(undo(shop.administrator, undone))

    if probe().available and (result := shop.ask("Say how to run the tests").result):
        land(result)

    shouting = shop.propose(STYLIST, "Shout the buttons", edit("shop/pages.py", "Add to basket", "BUY NOW"))
    reject(shop.colleague, shouting, "That is not how this shop speaks.")
