"""Opens a store for use."""

from contextlib import suppress

from duly.access.tokens import EMBEDDED
from duly.engine.call import Caller
from duly.engine.runtime import Runtime
from duly.erasure import redaction
from duly.maintenance.projects import load_config, open_project
from duly.schema.errors import UnavailableError
from duly.schema.routes import Role
from duly.schema.settings import Settings


def start(settings: Settings) -> tuple[Runtime, Caller]:
    """Returns the runtime, and the admin of the settings' project."""
    config = load_config(settings.config) if settings.config else None
    runtime = Runtime(settings)
    try:
        project_id = open_project(runtime, config)
        runtime.project(project_id)
        with suppress(UnavailableError):  # A busy reader should not keep the store from opening.
            redaction.scrub(runtime, wait=False)
    except BaseException:
        runtime.close()
        raise
    return runtime, Caller(project_id, Role.admin, EMBEDDED)
