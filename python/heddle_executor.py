"""Runs Python functions as heddle tasks. It needs only the standard library.

    from heddle_executor import serve, task

    @task
    def add(a, b):
        return a + b

    if __name__ == "__main__":
        serve()

A node starts that file: heddle node --executor python="python3 tasks.py". See docs/guides/python.md.
"""

import contextvars
import dataclasses
import errno
import faulthandler
import functools
import inspect
import json
import math
import os
import queue
import reprlib
import signal
import socket
import struct
import sys
import threading
import time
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
#: Seconds in which what a failed call has started may heed `cancelled`.
_WIND_UP = 0.25
_SPAWNS = frozenset({"subprocess.Popen", "os.fork", "os.posix_spawn", "os.system"})
_CALL_THREAD = "heddle-call"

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
        #: Set when the attempt ends, however it does.
        self.cancelled = threading.Event()
        self._id = call["id"]
        self._line = line
        self._has_spawned = False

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


class _Kept:
    """A large argument as it came. Each call decodes a copy of its own, unless its task is readonly."""

    def __init__(self, value: Any, raw: bytes) -> None:
        self._value = value
        self._raw = raw

    def copy(self) -> Any:
        return _decode(self._value, self._raw, None)

    @functools.cached_property
    def shared(self) -> Any:
        return self.copy()


def _decode(value: Any, raw: bytes, kept: Optional[Callable]) -> Any:
    if isinstance(value, list):
        return [_decode(item, raw, kept) for item in value]
    if not isinstance(value, dict):
        return value
    tag = _tag_of(value)
    content = value[tag] if tag else value
    if tag == "$bytes":
        return raw[content[0] : content[0] + content[1]]
    if tag == "$kept":
        return kept(content)
    if tag == "$date":
        return datetime.fromisoformat(content.replace("Z", "+00:00"))
    if tag == "$bigint":
        return int(content)
    if tag == "$float":
        return float(content)
    return {key: _decode(item, raw, kept) for key, item in content.items()}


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


def _field(value: Any) -> Any:
    """An exception's attribute as plain JSON, or else its description."""
    try:
        text = json.dumps(value, allow_nan=False)
        if len(text) <= _LONGEST_TEXT and _encode(value, bytearray()) == json.loads(text):
            return value
    except (TypeError, ValueError, RecursionError):
        pass
    return reprlib.repr(value)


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
    fields = {key: _field(value) for key, value in vars(error).items() if not key.startswith("_")}
    if fields:
        described["fields"] = fields
    members = getattr(error, "exceptions", None)
    if isinstance(members, tuple) and all(isinstance(each, BaseException) for each in members) and depth < _MOST_CAUSES:
        described["errors"] = [_describe(member, depth + 1) for member in members]
    if error.__cause__ is not None and depth < _MOST_CAUSES:
        described["cause"] = _describe(error.__cause__, depth + 1)
    return described


def _frame(message: dict, raw: Any = b"") -> tuple:
    text = json.dumps(message, separators=(",", ":")).encode()
    if len(text) + len(raw) > _FRAME_LIMIT:
        raise ValueError(f"The result is over {_FRAME_LIMIT >> 20} MiB. Write it to context().dir, and return file().")
    return _HEAD.pack(len(text), len(raw)) + text, raw


def _note_spawn(event: str, _: tuple) -> None:
    running = event in _SPAWNS and _running.get(None)
    if running:
        running._has_spawned = True


def _has_children() -> bool:
    try:
        # Where Python cannot look without collecting them, they are taken to be there.
        return not hasattr(os, "waitid") or os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except ChildProcessError:
        return False


def _lingers(ended: Context, older_threads: set) -> bool:
    """Whether a thread or a process that a call has started goes on."""
    deadline = time.monotonic() + _WIND_UP
    while (ended._has_spawned and _has_children()) or any(
        thread not in older_threads and thread.name != _CALL_THREAD for thread in threading.enumerate()
    ):
        if time.monotonic() > deadline:
            return True
        time.sleep(0.005)
    return False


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
        self._kept: Dict[str, _Kept] = {}
        self._for_main_thread: queue.SimpleQueue = queue.SimpleQueue()
        self._home = os.getcwd()

    def serve(self) -> None:
        self._line.send(_frame({"type": "hello", "version": VERSION, "tasks": list(_tasks), "keeps": True}))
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
        elif message["type"] == "keep":
            self._kept = {**self._kept, message["key"]: _Kept(message["value"], raw)}
        elif message["type"] == "drop":
            self._kept = {key: value for key, value in self._kept.items() if key not in message["keys"]}
        elif message["type"] == "call":
            # As they are now, since a later message may drop one before the call runs.
            message["kept"] = self._kept
            self._contexts[message["id"]] = Context(message, self._line)
            if message["concurrency"] > 1:
                args = (self._run, message, raw)
                threading.Thread(target=self._or_exit, args=args, name=_CALL_THREAD, daemon=True).start()
            else:
                # Signal handlers, and some libraries, work only there.
                self._for_main_thread.put((message, raw))

    def _run(self, call: dict, raw: bytes) -> None:
        running = self._contexts[call["id"]]
        token = _running.set(running)
        threads = set(threading.enumerate())
        try:
            kept = call.pop("kept")
            read = (lambda key: kept[key].shared) if call.get("readonly") else (lambda key: kept[key].copy())
            value = _tasks[call["task"]](*_decode(call["args"], raw, read))
            if inspect.iscoroutine(value):
                import asyncio  # It is slow to import, and most executors never need it.

                value = asyncio.run(value)
            out = bytearray()
            answer = _frame({"type": "result", "id": call["id"], "value": _encode(value, out)}, out)
        except BaseException as error:
            running.cancelled.set()
            lingers = _lingers(running, threads)
            answer = _frame({"type": "error", "id": call["id"], "error": _describe(error), "lingers": lingers})
        running.cancelled.set()
        if call["concurrency"] == 1:
            os.chdir(self._home)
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
    # A service manager sends it to the node's whole process tree, and the node lets running tasks end.
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda *_: None)
    sys.addaudithook(_note_spawn)
    # A crash in native code then says where Python was.
    faulthandler.enable(sys.__stderr__)
    for stream in (sys.__stdout__, sys.__stderr__):
        # Whole lines, so that those of threads do not mix.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False)
    _Executor(_Line(path)).serve()
