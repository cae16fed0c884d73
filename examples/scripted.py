"""Stand-ins for real models, so that the examples run with no key. Each records what it was asked."""

from agent_framework import BaseChatClient, ChatResponse, Message
from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel


class LangChainModel(GenericFakeChatModel):
    asked: list = []

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        self.asked.append(messages)
        return super()._generate(messages, *arguments, **options)


class AutoGenModel(ChatCompletionClient):
    """Like some real ones, it refuses a second system message."""

    model_info = capabilities = {"vision": False, "function_calling": True, "json_output": False, "family": "unknown"}
    create_stream = actual_usage = total_usage = count_tokens = remaining_tokens = close = None

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def create(self, messages, **options):
        if sum(message.type == "SystemMessage" for message in messages) > 1:
            raise ValueError("Only one system message is allowed.")
        self.asked.append("\n".join(str(message.content) for message in messages))
        usage = RequestUsage(prompt_tokens=0, completion_tokens=0)
        return CreateResult(finish_reason="stop", content=self.answers.pop(0), usage=usage, cached=False)


class AgentFrameworkModel(BaseChatClient):
    def __init__(self, *answers):
        super().__init__()
        self.answers, self.asked = list(answers), []

    async def _inner_get_response(self, *, messages, stream, options, **more):
        self.asked.append("\n".join([options.get("instructions") or "", *(message.text for message in messages)]))
        return ChatResponse(messages=[Message("assistant", self.answers.pop(0))])
