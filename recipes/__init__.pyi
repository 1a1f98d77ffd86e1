from . import challenges as challenges
from .agents.answers import TaskAnswer as TaskAnswer, read_answer as read_answer
from .build.loop import BuildResult as BuildResult
from .build.run import build_recipes as build_recipes
from .build.single_file import implement as implement
from .build.task import Task as Task, run_task as run_task
from .config import Config as Config, load_config as load_config
from .context import CANCELLED as CANCELLED, RepositorySettings as RepositorySettings, Request as Request
from .decomposition import build_units as build_units
from .errors import RecipeError as RecipeError
from .graph import groups as groups
from .layout import package_name as package_name
from .plan import REJECTED as REJECTED, Planner as Planner, Verdicts as Verdicts, make_plan as make_plan
from .project import Project as Project, load_project as load_project
from .report import (
    Draft as Draft,
    Event as Event,
    Log as Log,
    RecipeReport as RecipeReport,
    Refused as Refused,
    Stage as Stage,
)
from .starter import write_starter as write_starter
from .state import RecipeState as RecipeState, State as State
