"""`up --demo`: a sample web shop on a remote, with a day's work. All of it goes through the usual actions."""

from ricefactor.accounts.models import User
from ricefactor.demo import history, proposing, work
from ricefactor.demo.shop import add_walkthrough, open_shop


def create_demo(administrator: User) -> None:
    """Add what is missing of the demo. What has been decided or changed since stays as it is."""
    shop = open_shop(administrator)
    history.add_history(shop)
    proposing.add_proposals(shop)
    # After them, since a new setting reaches the newest proposal first, and that is the one to look at.
    add_walkthrough(shop)
    work.add_challenger(shop)
    work.start_work(shop)
