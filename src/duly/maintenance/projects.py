"""Projects and their configuration."""

import secrets
import tomllib
from importlib.resources import files
from pathlib import Path

from duly.engine.runtime import Runtime
from duly.schema.config import Config, read_config
from duly.schema.errors import ConflictError, ValidationError
from duly.schema.records import SHARED, Owner, Project, new_id, now
from duly.store.session import Session

TEMPLATES = ("default", "personalization", "coding", "continual-learning")


def template(name: str) -> str:
    return (files("duly") / "templates" / f"{name}.toml").read_text("utf-8")


def load_config(source: str | Path) -> Config:
    """From a TOML file or a template's name."""
    try:
        text = (
            template(source) if isinstance(source, str) and source in TEMPLATES else Path(source).read_text("utf-8-sig")
        )
        return read_config(text, tomllib.loads(template("default")))
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        if isinstance(error, FileNotFoundError):
            cause = f"it is neither a file nor a template ({', '.join(TEMPLATES)})"
        raise ValidationError(f"The configuration {source} cannot be read: {cause}.") from None
    except ValidationError as error:
        raise ValidationError(f"The configuration {source} is wrong: {error.detail}") from None


def open_project(runtime: Runtime, config: Config | None) -> str:
    """Create the settings' project if need be, apply a configuration to it, and return its id."""
    settings = runtime.settings
    with runtime.database.write() as session:
        if not session.projects(name=settings.project):
            first = (config or load_config("default")).model_dump(exclude_defaults=True)
            ignore_case = settings.user_ids == "ignore-case"
            session.add_project(
                Project(
                    id=new_id(),
                    name=settings.project,
                    ignore_case=ignore_case,
                    salt=secrets.token_hex(16),
                    config=first,
                    revision=1,
                    created_at=now(),
                )
            )
        [project] = session.projects(name=settings.project)
        if settings.user_ids and project.ignore_case != (settings.user_ids == "ignore-case"):
            raise ConflictError(
                f'The project "{project.name}" was created with the other user-ids mode, which never changes.'
            )
        session = Session(session.connection, project.id)
        session.owners.add(Owner(user_id=SHARED), on_conflict="skip")
        if config:
            configure(session, config)
    return project.id


def configure(session: Session, config: Config) -> None:
    session.lock(SHARED)
    old = Config.model_validate(session.projects(id=session.project_id)[0].config)
    if old == config:
        return
    for group_name, group in old.groups.items():
        topics = config.groups[group_name].topics if group_name in config.groups else {}
        for name, topic in group.topics.items():
            changed = name not in topics or topics[name].scoping != topic.scoping
            if changed and session.memories.first(group=group_name, topic=name):
                raise ConflictError(
                    f'The topic "{name}" of the group "{group_name}" holds memories, '
                    "so it cannot be removed or change its scoping."
                )
    session.touch_projects([session.project_id], config=config.model_dump(exclude_defaults=True))
