"""User tokens: signed and short-lived, and void once their user is erased or their key revoked."""

from datetime import timedelta
from functools import partial

from itsdangerous import BadData, URLSafeSerializer, base64_decode
from itsdangerous.signer import SigningAlgorithm

from duly.engine.call import Call, Caller
from duly.engine.runtime import Runtime
from duly.schema import results as r
from duly.schema.errors import AuthError
from duly.schema.records import now
from duly.schema.requests.admin import CreateToken
from duly.schema.routes import Role

PREFIX = "dulyu_"
EMBEDDED = "embedded"


class _Keyed(SigningAlgorithm):
    """Signs with the store's keyed hash, which is already text and so comes through Base64 as it is."""

    def __init__(self, runtime: Runtime, purpose: str) -> None:
        self._digest = partial(runtime.digest, purpose)

    def get_signature(self, key: bytes, value: bytes) -> bytes:
        return base64_decode(self._digest(value.decode()))


def _serializer(runtime: Runtime, purpose: str) -> URLSafeSerializer:
    return URLSafeSerializer("", signer_kwargs={"algorithm": _Keyed(runtime, purpose)})


def sign(runtime: Runtime, purpose: str, claims: list[str], seconds: float) -> str:
    return _serializer(runtime, purpose).dumps([now().timestamp() + seconds, *claims])


def verify(runtime: Runtime, purpose: str, signed: str) -> list[str]:
    try:
        expires, *claims = _serializer(runtime, purpose).loads(signed)
    except BadData:
        raise AuthError(f"This {purpose} is not valid.") from None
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
