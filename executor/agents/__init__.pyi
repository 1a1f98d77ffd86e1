from .base import Agent as Agent, SetupError as SetupError
from .command import parse_command as parse_command
from .confined import ConfinedAgent as ConfinedAgent, Profile as Profile
from .model import Model as Model
from .presets import PRESETS as PRESETS
from .provider_tools import PERMISSIONS as PERMISSIONS, permission_for as permission_for
from .proxy_access import address_kind as address_kind
from .transcript import Activity as Activity, shortened as shortened
