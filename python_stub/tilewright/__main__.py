"""The `tilewright` command, which becomes the installed program."""

import os
import signal
import subprocess
import sys

from tilewright import _installation
from tilewright._errors import Error


def main() -> None:
    if sys.argv[1:2] == ["sweep"] and sys.platform != "win32":
        from tilewright._sweep import command

        sys.exit(command.main(sys.argv[2:]))
    try:
        program = _installation.command()
    except Error as error:
        sys.exit(f"error: {error}")
    if sys.platform == "win32":
        # There, exec would not wait. Ctrl-C reaches the program itself.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([program, *sys.argv[1:]]))
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
