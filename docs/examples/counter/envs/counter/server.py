"""An environment whose whole state is one number."""

from agentenv_protocol import AgentEnvEnvironment, environment_card, tool


@environment_card(name="counter")
class Counter(AgentEnvEnvironment):
    total = 0

    @tool(name="add")
    def add(self, amount: int) -> str:
        """Add to the total, and say what it has become."""
        self.total += amount
        return f"the total is {self.total}"


Counter().serve()
