"""Opens a store for use."""

from contextlib import suppress

from duly.core.errors import UnavailableError
from duly.core.routes import Role
from duly.core.settings import Settings
from duly.services import redaction
from duly.services.call import Caller
from duly.services.projects import load_config, open_project
from duly.services.runtime import Runtime
from duly.services.tokens import EMBEDDED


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
