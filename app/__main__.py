"""The process behind the `genorisk` command."""

import atexit
import gc
import os


def start() -> None:
    # Imports make many objects and little garbage. Looking through them, now and at exit, slows every short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Idle BLAS threads otherwise spin on the cores that the kernels need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Looking for them reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from app.cli.main import main

    main()


if __name__ == "__main__":
    start()
