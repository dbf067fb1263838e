import pytest


@pytest.fixture(params=["monty", pytest.param("cpython", marks=pytest.mark.real)])
def backend(request):
    return request.param
