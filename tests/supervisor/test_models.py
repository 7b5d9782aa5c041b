"""Each real SDK against a server on loopback."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import rltune
from tests.support import events

KEY = "sk-very-secret-0123456789"
FINE = json.dumps({"recommendation": "checkpoint", "params": {}, "reasoning": f"I saw {KEY}"})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.headers, body))
        step = self.server.script.pop(0) if self.server.script else FINE
        if step == "hang":
            time.sleep(3)
        if isinstance(step, int):
            status, reply = step, {"error": {"message": f"no, {KEY}"}}
        elif self.path.endswith("/messages"):
            usage = {"input_tokens": 900, "output_tokens": 100}
            status, reply = 200, {"content": [{"type": "text", "text": step}], "usage": usage}
        else:
            choices = [{"message": {"role": "assistant", "content": step}}]
            status, reply = 200, {"choices": choices, "usage": {"total_tokens": 1000}}
        data = json.dumps(reply).encode()[: 20 if step == "torn" else None]
        with suppress(OSError):
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", len(data))
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.script = [], []
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


def train(server, adviser, validations, **more):
    url = f"http://127.0.0.1:{server.server_port}"
    supervisor = {"adviser": adviser, "model": "m", "base_url": url, "api_key_env": "TEST_KEY"}
    supervisor |= {"risk_interval": 1, "enable_reward_engineer": False, **more}
    overrides = {"supervisor": supervisor, "eval.every": 1024}
    return rltune.train(env="Pendulum-v1", steps=1024 * (validations + 1), overrides=overrides)


@pytest.mark.parametrize("adviser", ["anthropic", "openai"])
def test_faults_are_logged_no_ops_and_the_key_is_never_stored(server, adviser, runs, capfd):
    server.script = [429, FINE, 429, 429, 500, 500, '{"recommendation": "roll', "torn", 401, "hang"]
    result = train(server, adviser, 7, max_retries=1, timeout=2.5)
    decisions = result.supervisor.decisions
    assert [each.status for each in decisions] == [
        "applied",
        "failed",
        "failed",
        "invalid",
        "failed",
        "failed",
        "failed",
    ]
    for index, word in {1: "429", 2: "500", 5: "401", 6: "no reply within"}.items():
        assert word in decisions[index].reason
    assert result.env_steps == 8192
    headers, body = server.requests[0]
    assert KEY in headers.get("x-api-key", headers["authorization"])
    form = body.get("output_config", {}).get("format") or body["response_format"]["json_schema"]
    assert "rollback" in form["schema"]["properties"]["recommendation"]["enum"]
    stored = b"".join(file.read_bytes() for file in runs.rglob("*") if file.is_file())
    assert b"I saw [key]" in stored
    assert KEY not in stored.decode(errors="replace") + "".join(capfd.readouterr())


def test_earlier_runs_are_in_the_prompt(server):
    train(server, "openai", 1)
    train(server, "anthropic", 1)
    first, second = (body["messages"][-1]["content"] for _, body in server.requests)
    assert "**CROSS-RUN LEARNING**\ntotal_runs: 0" in first
    assert "**CROSS-RUN LEARNING**\ntotal_runs: 1" in second
    assert '"type": "checkpoint"' in second


@pytest.mark.parametrize(
    "cap",
    [{"max_tokens_per_run": 6000}, {"max_cost_per_run": 0.06, "price_per_million_tokens": 10}],
)
def test_no_call_starts_that_could_pass_the_cap(server, cap):
    result = train(server, "openai", 9, log_agent_responses=False, **cap)
    assert 2000 <= result.supervisor.tokens == 1000 * len(server.requests) <= 6000
    assert "cap on tokens" in result.supervisor.decisions[-1].reason
    assert "I saw" not in str(events(result.run_dir, "reply"))
