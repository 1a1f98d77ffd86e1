from .base import Agent as Agent
from .choose import choose_agent as choose_agent
from .command import CommandAgent as CommandAgent
from .confined import ConfinedAgent as ConfinedAgent, Profile as Profile
from .gateway import Model as Model
from .presets import PRESETS as PRESETS
