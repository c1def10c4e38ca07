import contextlib

import pytest

from monitor.web.server import serving
from monitor.web.site import Site
from monitor.workspace.config import Workspace
from tests.conftest import free_port
from tests.visitors import Visitor


@pytest.fixture
def visit(project):
    """Starts the dashboard, and gives a visitor to it, who may have said their name."""

    def start(name=None):
        go = Visitor(stack.enter_context(serving(Site(Workspace.load()), port=free_port())))
        if name:
            go.submit(go("name"), name=name)
        return go

    with contextlib.ExitStack() as stack:
        yield start
