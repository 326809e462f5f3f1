"""A mock model that makes the tool calls that it is given, and then answers."""

from inspect_ai.model import ModelOutput, ModelUsage, get_model

MOCK = "mockllm/model"


def scripted(*calls):
    def answer(messages, *_):
        made = sum(message.role == "tool" for message in messages)
        if made < len(calls):
            output = ModelOutput.for_tool_call(MOCK, *calls[made])
        else:
            output = ModelOutput.from_content(MOCK, "done")
        # Without it, Inspect would download a tokenizer.
        output.usage = ModelUsage()
        return output

    return get_model(MOCK, custom_outputs=answer, memoize=False)


def shell(command):
    return "bash", {"command": command}
