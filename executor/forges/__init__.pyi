from .base import Forge as Forge
from .errors import (
    ForgeError as ForgeError,
    ForgeForbidden as ForgeForbidden,
    ForgeNotFound as ForgeNotFound,
    ForgeUnavailable as ForgeUnavailable,
    MergeRefused as MergeRefused,
)
from .finding import find_forge as find_forge, issues_url as issues_url
from .items import (
    APPROVAL_STATUS as APPROVAL_STATUS,
    ISSUE_LABEL as ISSUE_LABEL,
    PROOF_STATUS as PROOF_STATUS,
    Account as Account,
    CommitStatus as CommitStatus,
    ForgeComment as ForgeComment,
    Issue as Issue,
    Labelling as Labelling,
    Protection as Protection,
    PullRequest as PullRequest,
    Review as Review,
)
from .webhooks import is_signed as is_signed
