from . import walk as walk
from .serve import AppNotServedError as AppNotServedError
from .setup import Setup as Setup
from .workspace import (
    Project as Project,
    Workspace as Workspace,
    clean_store as clean_store,
    explain as explain,
    open_workspace as open_workspace,
)
