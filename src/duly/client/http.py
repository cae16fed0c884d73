"""Calls a server. Every write carries an idempotency key, which is what makes it safe to retry."""

from typing import Any
from urllib.parse import quote

import httpx2
import pydantic
import tenacity

from duly.schema import tracing
from duly.schema.errors import DulyError, UnavailableError, ValidationError, from_status
from duly.schema.inputs import ANY_DEPTH, parse, plain
from duly.schema.process import PerProcess
from duly.schema.records import new_id
from duly.schema.routes import A, Route
from duly.schema.settings import Settings

_RETRYING = tenacity.Retrying(
    retry=tenacity.retry_if_result(lambda response: response.status_code in (502, 503, 504))
    | (
        tenacity.retry_if_exception_type(httpx2.RequestError) & tenacity.retry_if_not_exception_type(httpx2.ReadTimeout)
    ),
    wait=tenacity.wait_exponential(multiplier=0.1, exp_base=5),
    stop=tenacity.stop_after_attempt(3),
    retry_error_callback=lambda state: state.outcome and state.outcome.result(),
)


class Http:
    def __init__(self, settings: Settings) -> None:
        if settings.config and "config" in settings.model_fields_set:
            raise ValidationError("A configuration is applied where the store is opened, not by a remote client.")
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        if not (key.isascii() and key.isprintable()):
            raise ValidationError("The API key may hold printable ASCII characters only.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            self._url = httpx2.URL(settings.store)
        except httpx2.InvalidURL:
            raise ValidationError("The server's URL is not valid.") from None
        # Processes that shared a socket would read each other's replies.
        self._http = PerProcess(lambda: httpx2.Client(base_url=self._url, headers=headers, timeout=settings.timeout))
        self._closed = False

    def send(self, route: Route[Any, A], data: dict[str, Any]) -> A:
        if self._closed:
            raise UnavailableError("This client has been closed.")
        data = plain(data, ANY_DEPTH)
        path = route.path
        if route.path_fields:
            parse(route.request, data)
            # Dots are escaped too, or the ids "." and ".." would be read as steps in the path.
            path = path.format_map(
                {key: quote(data.pop(key), safe="").replace(".", "%2E") for key in route.path_fields}
            )
        if route.replays:
            data.setdefault("idempotency_key", new_id())
        response = self._request(route.method, path, {"json" if route.has_body else "params": data})
        if not response.is_success:
            raise _error(response)
        try:
            return route.response.model_validate_json(response.content or b"{}")
        except pydantic.ValidationError:
            raise UnavailableError(f"{self._url.host} did not answer as a Duly server does.") from None

    def _request(self, method: str, path: str, options: dict[str, Any]) -> httpx2.Response:
        headers = {"traceparent": parent} if (parent := tracing.traceparent()) else None
        try:
            return _RETRYING.copy()(self._http.get().request, method, path, headers=headers, **options)
        except httpx2.RequestError as error:
            where = self._url.netloc.decode()
            raise UnavailableError(f"The server at {where} did not answer ({type(error).__name__}).") from error

    def close(self) -> None:
        self._closed = True
        if http := self._http.peek():
            http.close()


def _error(response: httpx2.Response) -> DulyError:
    try:
        detail = str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        detail = f"The server answered with the status {response.status_code}."
    wait = response.headers.get("Retry-After", "")
    return from_status(response.status_code, detail, int(wait) if wait.isdecimal() else 1)
