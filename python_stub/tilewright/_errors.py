"""The exceptions, which carry the runtime's or the compiler's own message."""

from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """Any failure of Tilewright's."""


class InputError(Error, ValueError):
    """A model, a package or a tensor is wrong."""


class UsageError(Error, ValueError):
    """The call is wrong."""


class DeviceError(Error, RuntimeError):
    """The device is missing, cannot run the package, or has failed."""


class TilewrightWarning(UserWarning):
    """Something was passed over, and the work went on without it."""


def error_for(status: int, message: str) -> Exception:
    """The C API's statuses and the command's exit statuses share their numbers."""
    kinds = {1: InputError, 2: UsageError, 3: DeviceError, 4: MemoryError}
    return kinds.get(status, Error)(message)


@contextmanager
def exporting(complaint: str = "the model cannot be exported") -> Iterator[None]:
    """Exporters raise exceptions of any type, and the innermost says the most."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = str(cause).strip().partition("\n")[0] or type(cause).__name__
        raise InputError(f"{complaint}: {reason}") from error
