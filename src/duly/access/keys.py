"""API keys, which are stored as keyed hashes."""

import secrets
from dataclasses import asdict, replace
from datetime import timedelta

from duly.access import tokens
from duly.engine.call import Call, Caller
from duly.engine.commit import save
from duly.engine.runtime import Runtime
from duly.schema import results as r
from duly.schema.errors import AuthError, ConflictError, ValidationError
from duly.schema.records import SHARED, KeyRecord, now
from duly.schema.requests.admin import CreateKey, OneKey, RotateKey
from duly.schema.requests.base import Request
from duly.schema.routes import Role

_FROM_SETTINGS = "DULY_API_KEY"


def authenticate(runtime: Runtime, credential: str | None) -> Caller:
    if not credential:
        raise AuthError("Send a key in the header `Authorization: Bearer <key>`.")
    if credential.startswith(tokens.PREFIX):
        return tokens.authenticate(runtime, credential)
    found = runtime.request_path.key(runtime.digest("key", credential))
    if found is None or not found[1].usable:
        raise AuthError("This key is unknown or has been revoked.")
    return Caller(found[0], Role[found[1].role], found[1].id)


def identify(call: Call, request: Request) -> r.Identity:
    return r.Identity(role=call.caller.role.name, project_id=call.project_id, user_id=call.caller.user_id)


def _show(key: KeyRecord, secret: str | None = None) -> r.Key:
    return r.Key(**asdict(key), key=secret)  # What a key does not have, such as the digest, is dropped.


def _new(runtime: Runtime, role: str, name: str) -> tuple[KeyRecord, str]:
    secret = f"duly_{secrets.token_urlsafe(32)}"
    key = KeyRecord(user_id=SHARED, name=name, role=role, digest=runtime.digest("key", secret), hint=secret[:9])
    return key, secret


def create_key(call: Call, request: CreateKey) -> r.Key:
    key, secret = _new(call.runtime, request.role, request.name or request.role)
    with call.write() as session:
        save(session, [key, *call.trail(SHARED, key.id, [key.id])])
    return _show(key, secret)


def replay_key(call: Call, key_id: str) -> r.Key:
    """A secret is never stored, so a repeat cannot show it again."""
    key = call.owned(KeyRecord, "key", key_id)
    if key.usable:
        raise ConflictError(f"This request has already made the key {key.id}; if you missed its secret, rotate it.")
    return _show(key)


def list_keys(call: Call, request: Request) -> r.KeyList:
    with call.peek() as session:
        return r.KeyList(keys=[_show(key) for key in session.keys.find(order=("created_at",))])


def revoke_key(call: Call, request: OneKey) -> r.Key:
    key = call.owned(KeyRecord, "key", request.id)
    key = replace(key, revoked=True, expires_at=now() if key.usable else key.expires_at)
    with call.write() as session:
        save(session, [key, *call.trail(SHARED, key.id, [key.id])])
    return _show(key)


def rotate_key(call: Call, request: RotateKey) -> r.Key:
    """A new key of the same role and name. The old one lasts through the grace period."""
    old = call.owned(KeyRecord, "key", request.id)
    if not old.usable:
        raise ConflictError("This key has been revoked; create a new one.")
    key, secret = _new(call.runtime, old.role, "admin" if old.name == _FROM_SETTINGS else old.name)
    ends = now() + timedelta(seconds=request.grace_seconds)
    with call.write() as session:
        ending = replace(old, expires_at=min(ends, old.expires_at or ends), revoked=not request.grace_seconds)
        save(session, [key, ending, *call.trail(SHARED, key.id, [old.id, key.id])])
    return _show(key, secret)


def ensure_admin_key(runtime: Runtime, project_id: str) -> str | None:
    """Store the settings' key in place of the one set before. With none set and no admin key yet, make
    one and return it."""
    given = runtime.settings.api_key.get_secret_value() if runtime.settings.api_key else None
    with runtime.database.write(project_id) as session:
        session.lock(SHARED)
        admins = [key for key in session.keys.find(role="admin") if key.usable]
        if not given:
            if admins:
                return None
            key, secret = _new(runtime, "admin", "first admin key")
            session.keys.add(key)
            return secret
        digest = runtime.digest("key", given)
        if found := runtime.request_path.key(digest):
            if found[0] != project_id or found[1].role != "admin" or not found[1].usable:
                raise ValidationError("DULY_API_KEY is revoked, or is not an admin key of this project; set another.")
        else:
            session.keys.delete(name=_FROM_SETTINGS, expires_at=None)
            session.keys.add(KeyRecord(user_id=SHARED, name=_FROM_SETTINGS, role="admin", digest=digest, hint=""))
    return None
