"""One request to an OpenAI-compatible server, and the ways in which it can fail."""

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from fewlabel.errors import FewlabelError, require_at_least

KEY = "OPENAI_API_KEY"
# Reasoning models take no temperature, and some servers no schema. One that refuses a request is asked with less.
OPTION_SETS = (("temperature", "response_format"), ("response_format",), ("temperature",), ())
BUSY = (429, 500, 502, 503, 529)
REFUSED = (400, 413, 422)
GAVE_UP = (408, 504, 524)  # a proxy's timeouts, behind which the model may have gone on working


class Busy(FewlabelError):
    """The server did no work, so the request can be sent again at no cost."""

    def __init__(self, message: str, seconds: float | None) -> None:
        super().__init__(message)
        self.seconds = seconds  # that it asks for


class NoReply(FewlabelError):
    """This request has no reply, and others may. It is not sent again, since it may have been charged for."""


class Refusal(NoReply):
    """The server does not take the request as it is."""


@dataclass(frozen=True)
class Reply:
    text: str
    is_cut: bool = False
    input_tokens: int = 0
    output_tokens: int = 0


class Server:
    def __init__(self, address: str, model: str, timeout: float) -> None:
        require_at_least(0.1, timeout=timeout)
        if (parts := urlsplit(address)).scheme not in ("http", "https") or not parts.hostname:
            raise FewlabelError("The language model's address starts with http, as in http://localhost:11434/v1.")
        try:
            import openai
        except ImportError as error:
            raise FewlabelError("Asking a language model needs fewlabel's llm extra: pip install openai") from error
        self.host, self.model, self._key = parts.hostname, model, os.environ.get(KEY, "").strip()
        self._timeout, self._option_sets = timeout, list(OPTION_SETS)
        # The client insists on a key, which a local server ignores. Its own retries would repeat a slow request.
        self._client = openai.OpenAI(base_url=address, api_key=self._key or "none", max_retries=0, timeout=timeout)

    def reply(self, messages: list[dict[str, str]], response_format: dict[str, Any]) -> Reply:
        options, option_sets = {"temperature": 0, "response_format": response_format}, self._option_sets
        for place, names in enumerate(option_sets):
            try:
                reply = self._request({"model": self.model, "messages": messages} | {n: options[n] for n in names})
            except Refusal:
                if not names:
                    raise
            else:
                self._option_sets = option_sets[place:]
                break
        return reply

    def _request(self, body: dict[str, Any]) -> Reply:
        import openai

        try:
            # As plain JSON, since servers stray from the client's types.
            return _reply_in(self._client.post("/chat/completions", body=body, cast_to=object))
        except openai.APITimeoutError:
            cure = "Raise timeout= or --timeout, or lower parallel= or --parallel."
            raise NoReply(f"{self.host} did not answer in {self._timeout:g} seconds. {cure}") from None
        except openai.APIConnectionError as error:
            raise NoReply(self._described(error.__cause__ or error)) from None
        except openai.APIStatusError as error:
            raise self._failure(error) from None
        except (LookupError, TypeError, AttributeError, ValueError):
            raise NoReply(
                f"{self.host} did not answer as an OpenAI server does. Its address often ends in /v1."
            ) from None

    def _failure(self, error: Any) -> FewlabelError:
        status, message = error.status_code, self._described(error)
        if status == 401:
            return FewlabelError(f"{self.host} does not accept the key in {KEY}.")
        if status in BUSY and error.code != "insufficient_quota":
            seconds = error.response.headers.get("retry-after", "")
            return Busy(message, float(seconds) if seconds.replace(".", "", 1).isdecimal() else None)
        return (Refusal if status in REFUSED else NoReply if status in GAVE_UP else FewlabelError)(message)

    def _described(self, error: BaseException) -> str:
        """A server may repeat the key in its message."""
        message = str(error).replace(self._key, "[key]") if self._key else str(error)
        return f"{self.host} failed: {message[:300].rstrip('.')}."


def _reply_in(body: Any) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    # Where a schema leaves a reasoning model no room to think, vLLM files the answer as its reasoning.
    content = next(
        filter(None, map(choice["message"].get, ("content", "refusal", "reasoning_content", "reasoning"))), ""
    )
    if isinstance(content, list):  # Mistral's chunks of thinking and of text
        content = "".join(chunk["text"] for chunk in content if chunk["type"] == "text")
    tokens = (int(usage.get(name) or 0) for name in ("prompt_tokens", "completion_tokens"))
    return Reply(str(content), choice.get("finish_reason") in ("length", "content_filter"), *tokens)
