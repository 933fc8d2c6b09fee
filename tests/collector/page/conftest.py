import pytest

from tests import browsers
from tests.client.servers import certificate
from tests.collector.page import showroom
from tests.collector.page.reader import Reader
from tests.collector.running import Running


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def _started(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with getattr(browsers, request.param)(downloads) as browser:
        yield Reader(browser, downloads)


@pytest.fixture
def reader(_started):
    browsers.resize(_started.browser, 1100)
    yield _started
    _started.leave()


@pytest.fixture(scope="session")
def shown(tmp_path_factory):
    """A collector with every kind of metric, over TLS. Tests only read from it."""
    folder = tmp_path_factory.mktemp("showroom")
    showroom.fill(folder / "reports.db")
    certificate(folder / "server.pem")
    with Running(folder, "--certificate", "server.pem", plans=[showroom.PLAN]) as collector:
        yield collector
