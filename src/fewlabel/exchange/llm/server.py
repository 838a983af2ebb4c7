"""An OpenAI-compatible server. Its client waits out rate limits, and tries again after a failure or a stall."""

import os
from typing import Any
from urllib.parse import urlsplit

from fewlabel.errors import FewlabelError

KEY = "OPENAI_API_KEY"
RETRIES, TIMEOUT_SECONDS = 5, 120.0


class Refusal(FewlabelError):
    """The server will not answer this request, and may answer others."""


class Server:
    def __init__(self, address: str, model: str) -> None:
        if (parts := urlsplit(address)).scheme not in ("http", "https") or not parts.hostname:
            raise FewlabelError("The language model's address starts with http, as in http://localhost:11434/v1.")
        try:
            import openai
        except ImportError as error:
            raise FewlabelError("Asking a language model needs fewlabel's llm extra: pip install openai") from error
        self.host, self._model, self._key = parts.hostname, model, os.environ.get(KEY, "").strip()
        # The client insists on a key, which a local server ignores.
        self._client = openai.OpenAI(
            base_url=address, api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT_SECONDS
        )
        self._takes_options = True

    def answer(self, messages: list[dict[str, str]], response_format: dict[str, Any]) -> str:
        """Servers differ in the options that they take, so one that refuses them is asked without."""
        if self._takes_options:
            try:
                return self._complete(messages, temperature=0, response_format=response_format)
            except Refusal:
                pass
        answer, self._takes_options = self._complete(messages), False
        return answer

    def _complete(self, messages: Any, **options: Any) -> str:
        import openai

        try:
            reply = self._client.chat.completions.create(model=self._model, messages=messages, **options)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            raise Refusal(self._described(error)) from None
        except openai.AuthenticationError:
            raise FewlabelError(f"{self.host} does not accept the key in {KEY}.") from None
        except (openai.OpenAIError, ValueError) as error:
            raise FewlabelError(self._described(error)) from None
        if not getattr(reply, "choices", None):
            raise FewlabelError(f"{self.host} did not answer as an OpenAI server does. Its address often ends in /v1.")
        return reply.choices[0].message.content or ""

    def _described(self, error: Exception) -> str:
        """A server may repeat the key in its message."""
        message = str(error).replace(self._key, "[key]") if self._key else str(error)
        return f"{self.host} failed: {message[:300].rstrip('.')}."
