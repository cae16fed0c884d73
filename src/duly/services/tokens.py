"""User tokens: signed and short-lived, and void once their user is erased or their key revoked."""

import base64
import hmac
import json
from datetime import timedelta

from duly.core import results as r
from duly.core.errors import AuthError
from duly.core.records import now
from duly.core.requests.admin import CreateToken
from duly.core.routes import Role
from duly.services.call import Call, Caller
from duly.services.runtime import Runtime

PREFIX = "dulyu_"
EMBEDDED = "embedded"


def sign(runtime: Runtime, purpose: str, claims: list[str], seconds: float) -> str:
    payload = base64.urlsafe_b64encode(json.dumps([now().timestamp() + seconds, *claims]).encode()).decode().rstrip("=")
    return f"{payload}.{runtime.digest(purpose, payload)}"


def verify(runtime: Runtime, purpose: str, signed: str) -> list[str]:
    payload, _, signature = signed.partition(".")
    if not hmac.compare_digest(signature.encode(), runtime.digest(purpose, payload).encode()):
        raise AuthError(f"This {purpose} is not valid.")
    expires, *claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
    if expires < now().timestamp():
        raise AuthError(f"This {purpose} has expired.")
    return list(claims)


def create_token(call: Call, request: CreateToken) -> r.Token:
    user_id = call.user(request.user_id)
    with call.write() as session:
        epoch = session.lock(user_id).epoch
    expires_at = now() + timedelta(seconds=request.ttl_seconds)
    claims = [call.project_id, call.caller.credential, user_id, epoch]
    return r.Token(token=PREFIX + sign(call.runtime, "token", claims, request.ttl_seconds), expires_at=expires_at)


def key_in_force(runtime: Runtime, project_id: str, credential: str) -> bool:
    with runtime.database.peek(project_id) as session:
        key = session.keys.first(id=credential)
    return credential == EMBEDDED or (key is not None and key.usable)


def authenticate(runtime: Runtime, token: str) -> Caller:
    project_id, credential, user_id, epoch = verify(runtime, "token", token.removeprefix(PREFIX))
    if not key_in_force(runtime, project_id, credential):
        raise AuthError("The key that made this token has been revoked.")
    caller = Caller(project_id, Role.user, credential, user_id, epoch)
    Call(runtime, caller).stamps(user_id)
    return caller
