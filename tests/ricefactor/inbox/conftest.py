from tests.ricefactor.pages.conftest import as_user

__all__ = ["as_user"]
