"""The program inside the bubblewrap sandbox. It is passed as source text, so it imports nothing from the package.

It reads one JSON line for each snippet. Its messages share a pipe with the snippet's output:
each is a JSON line after MESSAGE_MARKER.
"""

import _thread
import json
import os
import sys
lazy import resource  # absent on Windows, where the host still imports this module

MESSAGE_MARKER = "\0callwright\0"
_MAX_OPEN_FILES = 64
_MAX_ERROR_LENGTH = 10_000


def serve_requests(memory_bytes: int, package_paths: list[str]) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    resource.setrlimit(resource.RLIMIT_NOFILE, (_MAX_OPEN_FILES, _MAX_OPEN_FILES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    reader = os.fdopen(os.dup(0))
    writer = os.fdopen(os.dup(1), "w")
    pipe_lock = _thread.allocate_lock()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path += package_paths
    sys.set_int_max_str_digits(0)

    def exchange_message(kind: str, text: str) -> str:
        with pipe_lock:
            writer.write(f"{MESSAGE_MARKER}{json.dumps([kind, text])}\n")
            writer.flush()
            return str(json.loads(reader.readline()))

    main_module = type(sys)("__main__")
    sys.modules["__main__"] = main_module  # where pickle and dataclasses look for a snippet's classes
    namespace = vars(main_module)
    namespace.update(_host=lambda request: exchange_message("call", request), exit=sys.exit, quit=sys.exit)
    code = exchange_message("done", "")
    while True:
        kind, error_message = _execute_code(code, namespace)
        code = exchange_message(kind, error_message)


def _execute_code(code: str, namespace: dict[str, object]) -> tuple[str, str]:
    """Return the kind and the text of the message that reports the outcome."""
    try:
        exec(compile(code, "<code>", "exec"), namespace)
    except MemoryError:
        namespace.clear()
        return "memory", ""
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            return "done", _format_error(error)
        namespace["_"] = None  # the host prints the last expression next, and it was never evaluated
    return "done", ""


def _format_error(error: BaseException) -> str:
    message = f"{type(error).__name__}: {str(error)[:_MAX_ERROR_LENGTH]}"
    snippet_traceback = error.__traceback__ and error.__traceback__.tb_next
    if snippet_traceback:
        message += f" (line {snippet_traceback.tb_lineno})"
    return message


if __name__ == "__main__":
    serve_requests(int(sys.argv[1]), sys.argv[2:])
