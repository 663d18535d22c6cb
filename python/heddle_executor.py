"""Runs Python functions as heddle tasks. It needs only the standard library.

    from heddle_executor import serve, task

    @task
    def add(a, b):
        return a + b

    if __name__ == "__main__":
        serve()

A node starts that file: heddle node --executor python="python3 tasks.py". See docs/executors.md.
"""

import contextvars
import dataclasses
import errno
import faulthandler
import inspect
import json
import math
import os
import queue
import socket
import struct
import sys
import threading
import traceback
from datetime import datetime, timezone
from typing import Any, Callable, Dict, Optional

__all__ = ["Context", "context", "directory", "file", "serve", "task"]

VERSION = 1
_FRAME_LIMIT = 256 * 2**20
_HEAD = struct.Struct(">II")
_LARGEST_EXACT = 2**53 - 1
_MOST_CAUSES = 8
_LONGEST_TEXT = 16_000

_tasks: Dict[str, Callable] = {}
_running: contextvars.ContextVar = contextvars.ContextVar("heddle_context")


def task(function: Any = None, *, name: Optional[str] = None) -> Callable:
    """Offers a function as a task: `@task`, or `@task(name="other")`. The function itself is unchanged."""
    if function is None:
        return lambda later: task(later, name=name)
    if not callable(function):
        raise TypeError(f"@task takes a function, not {function!r}. To name a task, write @task(name=...).")
    key = function.__name__ if name is None else name
    if key in _tasks:
        raise ValueError(f"The task {key!r} is declared twice: give each a name of its own.")
    _tasks[key] = function
    return function


class Context:
    """What a running task knows about itself."""

    def __init__(self, call: dict, line: "_Line") -> None:
        given = call["context"]
        self.task_id: str = given["taskId"]
        self.attempt: int = given["attempt"]
        self.job_id: str = given["jobId"]
        self.node_name: str = given["nodeName"]
        self.targets: list = given["targets"]
        #: An empty folder of the attempt's own, removed when it ends.
        self.dir: str = given["dir"]
        #: Set when the attempt is cancelled or times out.
        self.cancelled = threading.Event()
        self._id = call["id"]
        self._line = line

    def progress(self, fraction: float) -> None:
        """Reports a fraction from 0 to 1."""
        if not 0 <= fraction <= 1:
            raise ValueError(f"progress() takes a fraction from 0 to 1, not {fraction!r}.")
        self._line.send(_frame({"type": "progress", "id": self._id, "fraction": float(fraction)}))


def context() -> Context:
    """The running task's context."""
    found = _running.get(None)
    if found is None:
        raise RuntimeError("context() works only inside a task. Hand its result to any thread that you start.")
    return found


@dataclasses.dataclass(frozen=True)
class _Stored:
    tag: str
    path: str


def file(path: Any) -> _Stored:
    """Stands for a file in a task's result. A relative path starts at `context().dir`."""
    return _Stored("$file", os.fsdecode(path))


def directory(path: Any) -> _Stored:
    """Stands for a folder in a task's result. A relative path starts at `context().dir`."""
    return _Stored("$directory", os.fsdecode(path))


def _tag_of(mapping: dict) -> Optional[str]:
    key = next(iter(mapping)) if len(mapping) == 1 else ""
    return key if key.startswith("$") else None


def _decode(value: Any, raw: bytes) -> Any:
    if isinstance(value, list):
        return [_decode(item, raw) for item in value]
    if not isinstance(value, dict):
        return value
    tag = _tag_of(value)
    content = value[tag] if tag else value
    if tag == "$bytes":
        return raw[content[0] : content[0] + content[1]]
    if tag == "$date":
        return datetime.fromisoformat(content.replace("Z", "+00:00"))
    if tag == "$bigint":
        return int(content)
    if tag == "$float":
        return float(content)
    return {key: _decode(item, raw) for key, item in content.items()}


def _encode(value: Any, raw: bytearray) -> Any:
    """Appends the value's bytes to `raw`."""
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, int):
        return value if abs(value) <= _LARGEST_EXACT else {"$bigint": str(int(value))}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": json.dumps(value)}
    if isinstance(value, (bytes, bytearray, memoryview)):
        offset = len(raw)
        raw += bytes(value)
        return {"$bytes": [offset, len(raw) - offset]}
    if isinstance(value, datetime):
        return {"$date": value.astimezone(timezone.utc).isoformat(timespec="milliseconds")}
    if isinstance(value, _Stored):
        return {value.tag: value.path}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_encode(item, raw) for item in value]
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise TypeError(f"The result has the key {key!r}, but keys must be text: use str().")
        encoded = {key: _encode(item, raw) for key, item in value.items()}
        return {"$literal": encoded} if _tag_of(encoded) else encoded
    if dataclasses.is_dataclass(value):
        return _encode({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, raw)
    if hasattr(value, "tolist"):
        return _encode(value.tolist(), raw)
    raise TypeError(
        f"The result holds a {type(value).__name__}, which cannot be sent. "
        "Return JSON values, bytes, datetimes, file() or directory()."
    )


def _describe(error: BaseException, depth: int = 1) -> dict:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    try:
        message = str(error)
    except Exception:
        message = "[unreadable]"
    described = {
        "type": type(error).__name__,
        "message": message[:_LONGEST_TEXT],
        "traceback": "".join(traceback.format_exception(type(error), error, frames)).rstrip()[-_LONGEST_TEXT:],
    }
    if isinstance(error, OSError) and isinstance(error.errno, int):
        described["code"] = errno.errorcode.get(error.errno, error.errno)
    if error.__cause__ is not None and depth < _MOST_CAUSES:
        described["cause"] = _describe(error.__cause__, depth + 1)
    return described


def _frame(message: dict, raw: Any = b"") -> tuple:
    text = json.dumps(message, separators=(",", ":")).encode()
    if len(text) + len(raw) > _FRAME_LIMIT:
        raise ValueError(f"The result is over {_FRAME_LIMIT >> 20} MiB. Write it to context().dir, and return file().")
    return _HEAD.pack(len(text), len(raw)) + text, raw


class _Line:
    """The socket. Any thread may send, and one receives."""

    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        # A default that the tasks' code has set would end an idle executor.
        self._socket.settimeout(None)
        self._socket.connect(path)
        self._reader = self._socket.makefile("rb")
        self._sending = threading.Lock()

    def send(self, frame: tuple) -> None:
        with self._sending:
            for piece in filter(None, frame):
                self._socket.sendall(piece)

    def receive(self) -> tuple:
        text_length, raw_length = _HEAD.unpack(self._read(_HEAD.size))
        return json.loads(self._read(text_length)), self._read(raw_length)

    def _read(self, length: int) -> bytes:
        data = self._reader.read(length)
        if len(data) < length:
            raise EOFError
        return data


class _Executor:
    def __init__(self, line: _Line) -> None:
        self._line = line
        self._contexts: Dict[int, Context] = {}
        self._for_main_thread: queue.SimpleQueue = queue.SimpleQueue()

    def serve(self) -> None:
        self._line.send(_frame({"type": "hello", "version": VERSION, "tasks": list(_tasks)}))
        threading.Thread(target=self._or_exit, args=(self._listen,), daemon=True).start()
        while True:
            self._or_exit(self._run, *self._for_main_thread.get())

    @staticmethod
    def _or_exit(function: Callable, *args: Any) -> None:
        """A thread that died quietly would leave calls unanswered for ever."""
        try:
            function(*args)
        except EOFError:
            os._exit(0)
        except BaseException:
            try:
                traceback.print_exc()
            finally:
                os._exit(1)

    def _listen(self) -> None:
        while True:
            self._obey(*self._line.receive())

    def _obey(self, message: dict, raw: bytes) -> None:
        if message["type"] == "cancel":
            running = self._contexts.get(message["id"])
            if running:
                running.cancelled.set()
        elif message["type"] == "call":
            self._contexts[message["id"]] = Context(message, self._line)
            if message["concurrency"] > 1:
                threading.Thread(target=self._or_exit, args=(self._run, message, raw), daemon=True).start()
            else:
                # Signal handlers, and some libraries, work only there.
                self._for_main_thread.put((message, raw))

    def _run(self, call: dict, raw: bytes) -> None:
        token = _running.set(self._contexts[call["id"]])
        try:
            value = _tasks[call["task"]](*_decode(call["args"], raw))
            if inspect.iscoroutine(value):
                import asyncio  # It is slow to import, and most executors never need it.

                value = asyncio.run(value)
            out = bytearray()
            answer = _frame({"type": "result", "id": call["id"], "value": _encode(value, out)}, out)
        except BaseException as error:
            answer = _frame({"type": "error", "id": call["id"], "error": _describe(error)})
        _running.reset(token)
        del self._contexts[call["id"]]
        sys.stdout.flush()
        sys.stderr.flush()
        self._line.send(answer)


def serve() -> None:
    """Runs the declared tasks for the node that started this process. It never returns."""
    path = os.environ.pop("HEDDLE_SOCKET", None)
    if not path:
        sys.exit(f'A heddle node starts this program: heddle node --executor python="python3 {sys.argv[0]}"')
    # A crash in native code then says where Python was.
    faulthandler.enable(sys.__stderr__)
    for stream in (sys.__stdout__, sys.__stderr__):
        # Whole lines, so that those of threads do not mix.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False)
    _Executor(_Line(path)).serve()
