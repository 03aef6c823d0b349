from capi.conftest import run  # noqa: F401
from check.conftest import check, script  # noqa: F401
