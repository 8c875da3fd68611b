"""JSON requests to any of several servers, with retries."""

import http.client
import json
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 15.0


class StitchError(Exception):
    """A fault that another try would not mend, such as a wrong token."""


class UnavailableError(StitchError):
    """No server gave an answer, after all retries."""


class TooLargeError(StitchError):
    """The request is over the server's `serve.max_body_mb`."""


@dataclass(frozen=True)
class Answer:
    status: int  # 0 if none came; the text then says why.
    text: str
    retry_after_s: float = 0


class Transport:
    def __init__(self, urls: Sequence[str], token: str, timeout_s: float, retries: int) -> None:
        for url in urls:
            if "@" in url:
                raise ValueError("a URL cannot hold a user or password; pass the server's token instead")
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError(f"expected a URL such as http://node1:8470, found {url!r}")
        self._urls = [url.rstrip("/") for url in urls]
        self._token = token
        self._timeout_s = timeout_s
        self._retries = retries

    def request(self, route: str, body: dict[str, Any] | None = None) -> Any:
        """Tries every server in each round. A round in which one was merely full uses up no retry."""
        data = None if body is None else json.dumps(body).encode()
        deadline = time.monotonic() + self._timeout_s
        failed_rounds = 0
        while True:
            full_for_s: list[float] = []
            # A random order balances processes that know nothing of each other.
            for url in random.SystemRandom().sample(self._urls, len(self._urls)):
                answer = self._send(url + route, data)
                if answer.status == 200:
                    return _parse(url, answer.text)
                reason = f"{url}: {f'HTTP {answer.status}: ' if answer.status else ''}{answer.text[:300]}"
                if answer.status == 429:
                    full_for_s.append(answer.retry_after_s)
                elif answer.status == 413:
                    raise TooLargeError(reason)
                elif answer.status == 401:
                    raise StitchError(f"{reason}. Pass its token, or set STITCH_WORKER_TOKEN.")
                elif answer.status not in (0, 408) and answer.status < 500:
                    raise StitchError(reason)
            if full_for_s and time.monotonic() < deadline:
                wait_s = max(min(full_for_s), FIRST_WAIT_S)
            elif failed_rounds < self._retries:
                wait_s = FIRST_WAIT_S * 2 ** min(failed_rounds, 10)
                failed_rounds += 1
            else:
                raise UnavailableError(reason)
            time.sleep(min(wait_s, LONGEST_WAIT_S))

    def _send(self, url: str, data: bytes | None) -> Answer:
        # Not urllib, which would hand token and programs to whatever proxy the environment names.
        parts = urlsplit(url)
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        connection = kind(parts.netloc, timeout=min(LONGEST_WAIT_S, self._timeout_s))
        headers = {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        try:
            connection.connect()
            connection.sock.settimeout(self._timeout_s)
            connection.request("GET" if data is None else "POST", parts.path, data, headers)
            response = connection.getresponse()
            wait = response.getheader("Retry-After", "")
            text = response.read().decode(errors="replace")
            return Answer(response.status, text, int(wait) if wait.isdecimal() else 0)
        except (OSError, http.client.HTTPException) as error:
            return Answer(0, str(error) or type(error).__name__)
        finally:
            connection.close()


def _parse(url: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise StitchError(f"{url} is not a Stitch server: it answered {text[:100]!r}") from None
