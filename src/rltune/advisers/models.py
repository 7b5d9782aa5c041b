"""Language models as advisers, through their makers' SDKs."""

import json
import os
from typing import Any

from rltune.advisers import prompt
from rltune.advisers.base import Adviser, Consultation, Metered
from rltune.config.supervisor import ModelSettings
from rltune.errors import InputError
from rltune.plugins import load, require_extra

_NO_KEY = "unused"  # the SDKs insist on one, and local servers need none
_CHARACTERS_PER_TOKEN = 1.5  # at worst, in text that is mostly numbers
_SHORTEST_SECRET = 8  # a shorter key is a placeholder, and hiding it would garble replies


class _Model(Adviser):
    settings: ModelSettings
    package: str
    client_class: str

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        require_extra(f"supervisor.adviser: {settings.adviser}", self.package, self.package)
        self.token_allowance = settings.token_allowance
        self._key = os.environ.get(settings.api_key_env, "").strip()
        if not self._key and not settings.base_url:
            raise InputError(
                f"supervisor.api_key_env: {settings.api_key_env} is not set. Export your key under "
                "that name, or set supervisor.base_url to a server that needs none."
            )
        self.client: Any = load(f"{self.package}:{self.client_class}", "supervisor.adviser")(
            api_key=self._key or _NO_KEY,
            base_url=settings.base_url,
            timeout=settings.timeout,
            max_retries=settings.max_retries,
        )

    def most_tokens(self, consultation: Consultation) -> int:
        texts = prompt.instructions(consultation.role), prompt.question(consultation)
        length = sum(map(len, (*texts, json.dumps(prompt.reply_schema(consultation)))))
        return int(length / _CHARACTERS_PER_TOKEN) + self.settings.max_reply_tokens

    def redacted(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


class Anthropic(_Model):
    package, client_class = "anthropic", "Anthropic"

    def advise(self, consultation: Consultation) -> Metered:
        form = {"type": "json_schema", "schema": prompt.reply_schema(consultation)}
        reply = self.client.messages.create(
            model=self.settings.model,
            max_tokens=self.settings.max_reply_tokens,
            system=prompt.instructions(consultation.role),
            messages=[{"role": "user", "content": prompt.question(consultation)}],
            output_config={"format": form},
        )
        text = "".join(block.text for block in reply.content if block.type == "text")
        return Metered(text, reply.usage and reply.usage.input_tokens + reply.usage.output_tokens)


class OpenAI(_Model):
    """Also any server that speaks its protocol, such as llama.cpp, Ollama or vLLM."""

    package, client_class = "openai", "OpenAI"

    def advise(self, consultation: Consultation) -> Metered:
        form = {"name": "advice", "strict": True, "schema": prompt.reply_schema(consultation)}
        # OpenAI's newer models refuse the older name, which is all that some other servers know.
        own = self.client.base_url.host.endswith((".openai.com", ".azure.com"))
        reply = self.client.chat.completions.create(
            model=self.settings.model,
            messages=[
                {"role": "system", "content": prompt.instructions(consultation.role)},
                {"role": "user", "content": prompt.question(consultation)},
            ],
            response_format={"type": "json_schema", "json_schema": form},
            **{"max_completion_tokens" if own else "max_tokens": self.settings.max_reply_tokens},
        )
        return Metered(
            reply.choices[0].message.content or "", reply.usage and reply.usage.total_tokens
        )
