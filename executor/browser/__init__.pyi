from . import images as images
from .commands import Action as Action, Command as Command, Gesture as Gesture, parse_command as parse_command
from .config import (
    DEFAULT_NAME_TEMPLATE as DEFAULT_NAME_TEMPLATE,
    BrowserConfig as BrowserConfig,
    CleanupConfig as CleanupConfig,
    Engine as Engine,
    ExecutorConfig as ExecutorConfig,
    PageOptions as PageOptions,
    SessionConfig as SessionConfig,
    VariableName as VariableName,
    Viewport as Viewport,
    check_name_template as check_name_template,
)
from .diff import Difference as Difference, Region as Region, compare as compare
from .discovery import find_browser as find_browser, find_ffmpeg as find_ffmpeg, install_hint as install_hint
from .errors import BrowserError as BrowserError, Code as Code
from .hosts import HostPattern as HostPattern, endpoint as endpoint, uncovered as uncovered
from .log import Level as Level
from .manager import SessionManager as SessionManager
from .passwords import (
    TypedPasswords as TypedPasswords,
    names_in as names_in,
    names_secret as names_secret,
    names_user as names_user,
    password_name as password_name,
)
from .plan import BrowserPlan as BrowserPlan, parse_plan as parse_plan
from .proxy import VERDICT_HEADER as VERDICT_HEADER, VIA as VIA
from .redaction import Redactor as Redactor
from .replay import PlanResult as PlanResult, run_plan as run_plan
from .results import CommandResponse as CommandResponse, Recordings as Recordings, StepResult as StepResult
from .schema import Document as Document, explain as explain
from .session import Hooks as Hooks
from .variables import check_name as check_name, escape as escape, literal as literal
from .wording import DEFAULT_THRESHOLD as DEFAULT_THRESHOLD, describe as describe, outline as outline
