import pytest

from jaxbearing import backend


@pytest.fixture(scope="class", params=["cpu", "accelerator"])
def each_platform_s_forms(request):
    """Run the test twice on whatever device there is. The scope is wide enough for Hypothesis."""
    with backend.forms(request.param):
        yield request.param


@pytest.fixture
def accelerator_forms():
    with backend.forms("accelerator"):
        yield
