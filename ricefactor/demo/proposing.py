"""The demo's open proposals. No two touch the same file, so each can land without making another stale."""

from executor.code import Edit
from ricefactor.approvals import comments, turns
from ricefactor.approvals.actions import request_changes
from ricefactor.artifacts.actions import Submission, revise
from ricefactor.demo.shop import CODER, HERE, STYLIST, WRITER, Shop

#: Oldest first: the file in `proposals`, its agent, its title and its description.
PROPOSALS = {
    "orders.yaml": (CODER, "Lay out the files for orders", ""),
    "rename.yaml": (CODER, "Rename fmt to format_price", ""),
    "hours.txt": (WRITER, "Show the opening hours", ""),
    "discount.diff": (CODER, "Give a fifth off six tins", "Six tins or more get **a fifth off**."),
    "shipping.diff": (CODER, "Simplify the shipping rules", "One rule in place of three."),
    "silver-needle.diff": (WRITER, "Add Silver Needle to the range", "A white tea, at $18.00 a tin."),
    "grid.diff": (STYLIST, "Move the shop to a twelve-column grid", "Every card now spans `4` columns."),
}
#: This one is assigned to the second reviewer, so it is not in the administrator's inbox.
ASSIGNED = "orders.yaml"
#: This one was sent back and revised, and has a comment that followed its line.
REVISED = "Explain how to change a price"
_GUIDE = "Prices are in `shop/catalog.py`, in cents.\nRun the tests after a change.\n"


def add_proposals(shop: Shop) -> None:
    """Submit those that are missing."""
    if not shop.has(REVISED):
        _add_revised(shop)
    for name, (agent, title, description) in PROPOSALS.items():
        if not shop.has(title):
            sent = Submission(file=(HERE / "proposals" / name).read_bytes(), description=description or None)
            artifact = shop.propose(agent, title, sent)
            if name == ASSIGNED:
                turns.assign(shop.administrator, artifact, shop.colleague)


def _add_revised(shop: Shop) -> None:
    def guide(text: str) -> Submission:
        words = "For whoever runs the shop next:\n\n- where the prices are\n- what to do **after** a change"
        return Submission(edits=[Edit("docs/prices.md", "", text)], description=words)

    artifact, reviewer = shop.propose(WRITER, REVISED, guide(_GUIDE)), shop.administrator
    comments.comment(
        reviewer, artifact, "Which command, `python3 -m unittest`?", path="docs/prices.md", line=2
    )
    request_changes(reviewer, artifact, artifact.review_digest, "It needs a heading.")
    revise(artifact.author, artifact, guide(f"# Changing a price\n\n{_GUIDE}"))
