from .choose import choose_agent as choose_agent
from .command import CommandAgent as CommandAgent
