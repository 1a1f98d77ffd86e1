"""The agents that write and judge code: their roles, their prompts and the programs that play them."""
