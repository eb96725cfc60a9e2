import pytensor
import pytest
from pytensor.compile.mode import Mode


@pytest.fixture(autouse=True)
def interpreted(request):
    """Evaluate graphs without compiling them, except in the tests of the compiled samplers."""
    if request.path.name == "test_samplers.py":
        yield
        return
    with pytensor.config.change_flags(mode=Mode(linker="py", optimizer=None)):
        yield
