"""The members that TypeScript ties to a renamed one by shape alone, which its server passes over."""

from tree_sitter import Node

from executor.code.refactor.draft import Edit
from executor.code.refactor.servers.session import Place, Session
from executor.code.refactor.syntax import kind_of

_DECLARING = (
    "pair",
    "method_definition",
    "method_signature",
    "property_signature",
    "public_field_definition",
)
_MAX_CANDIDATES = 60


def candidates(left: dict[Place, Node], definitions: dict[Place, list[Place]]) -> dict[Place, list[Place]]:
    """Each member that is declared among the identifiers `left`, with its uses."""
    members = [
        place
        for place, node in left.items()
        if node.type == "shorthand_property_identifier"
        or (node.type == "property_identifier" and kind_of(node.parent) in _DECLARING)
    ]
    uses = [place for place, node in left.items() if "property_identifier" in node.type]
    return {
        member: [member, *(use for use in uses if use != member and member in definitions[use])]
        for member in members[:_MAX_CANDIDATES]
    }


def needed(
    session: Session, edits: list[Edit], members: dict[Place, list[Edit]], files: list[str], allowed: int
) -> list[Place]:
    """The members without whose edits the compiler finds more than the `allowed` number of errors."""

    def errors(chosen: list[Place]) -> int:
        with session.trying([*edits, *(edit for member in chosen for edit in members[member])]):
            return session.errors(files).total()

    fewest = errors([]) if members else allowed
    kept: list[Place] = []
    for member in members:
        if fewest > allowed and (count := errors([*kept, member])) < fewest:
            kept, fewest = [*kept, member], count
    if fewest <= allowed:
        return kept
    # One error can take several members to mend, so now start with all and drop those that do no good.
    kept = list(members)
    fewest = errors(kept)
    for member in members:
        without = [other for other in kept if other != member]
        if (count := errors(without)) <= fewest:
            kept, fewest = without, count
    return kept
