"""A local program as a peer. Neither it nor anything it starts outlives `stop`, or this process."""

import asyncio
import os
import shutil
import signal
import socket
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import psutil

from orkas_lab.connectors.contract import MAX_MESSAGE_BYTES, TOO_LARGE, StaleConnectionError
from orkas_lab.connectors.lines import Lines
from orkas_lab.connectors.trace import Direction
from orkas_lab.errors import ToolError
from orkas_lab.files import PathLike
from orkas_lab.journal.masking import masked_start

STDERR_LINES = 10
LONGEST_STDERR_LINE = 2**16
STOP_SECONDS = 5.0

_KEEPER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py"))]


def find_program(name: str, env: Mapping[str, str], cwd: PathLike | None) -> str:
    """A kernel's PATH often lacks its own environment's programs, so those are looked at last."""
    if Path(name).name != name:
        name = str(Path(cwd or ".").absolute() / os.path.expanduser(name))  # noqa: PTH111  (Path's may raise)
    found = shutil.which(name, path=os.pathsep.join([env.get("PATH", os.defpath), str(Path(sys.executable).parent)]))
    if found is None:
        raise ToolError(f"There is no program {name} that can be run. Install it, or give its full path.")
    return str(Path(found).absolute())


class Child(asyncio.SubprocessProtocol):
    """A running program. Its output goes to `on_output` as it comes, or else by lines to `on_line` or `readline`."""

    def __init__(
        self,
        record: Callable[[Direction, str], object],
        *,
        on_output: Callable[[bytes], object] | None = None,
        on_line: Callable[[bytes], object] | None = None,
        encoding: str = "utf-8",
    ) -> None:
        self.exit_code: int | None = None
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done once it has exited and all its output has been handed on."""
        self._record = record
        self._encoding = encoding
        self._unread: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._stdout = Lines(on_line or self._unread.put_nowait)
        self._on_output = on_output or self._stdout.feed
        self._is_peer = on_output is None
        self._stderr = Lines(self._stderr_line)
        self._last_errors: deque[str] = deque(maxlen=STDERR_LINES)
        self.flooded = False
        self._writable = asyncio.Event()
        self._writable.set()
        self._lifeline: socket.socket | None = None
        self._transport: asyncio.SubprocessTransport | None = None

    async def start(self, arguments: Sequence[str], env: Mapping[str, str], cwd: PathLike | None = None) -> None:
        if cwd is not None and not Path(cwd).is_dir():
            raise ToolError(f"The folder {cwd} does not exist, so {arguments[0]} cannot start in it.")
        command = [find_program(arguments[0], env, cwd), *arguments[1:]]
        ours, theirs = socket.socketpair()
        options: dict[str, Any] = {"env": env, "cwd": cwd}
        if os.name == "posix":
            command = [*_KEEPER, str(theirs.fileno()), str(Path(psutil.__file__).parents[1]), *command]
            # A session of its own also keeps a notebook's interrupt from reaching it.
            options |= {"pass_fds": [theirs.fileno()], "start_new_session": True}
        ours.setblocking(False)
        self._lifeline = ours
        try:
            with theirs:
                await asyncio.get_running_loop().subprocess_exec(lambda: self, *command, **options)
        except BaseException as error:
            ours.close()
            if isinstance(error, OSError | ValueError):
                raise ToolError(f"Cannot start {arguments[0]}: {error}.") from error
            raise

    async def send(self, data: bytes) -> None:
        """Write a request, once it has read most of what came before."""
        while not self._writable.is_set():
            await self._writable.wait()
        self.write(data)
        if self._stdin.is_closing():
            await asyncio.wait([self.ended], timeout=STOP_SECONDS)
            raise StaleConnectionError(f"The peer {self.obituary if self.ended.done() else 'closed its input.'}")

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_input(self) -> None:
        self._stdin.close()

    async def readline(self) -> bytes:
        if (line := await self._unread.get()) is None:
            self._unread.put_nowait(None)
            raise EOFError(self.obituary)
        return line

    async def stop(self, *, at_once: bool = False) -> None:
        """Close its input and give it a moment to leave, unless `at_once`. Then terminate, and at last kill."""
        if self._transport is None or self.ended.done():
            return
        self._hang_up(at_once)
        await asyncio.wait([self.ended], timeout=STOP_SECONDS if os.name == "posix" else 0 if at_once else 1)
        if not self.ended.done():
            for process in self._family():
                with suppress(psutil.Error):
                    process.kill()
            await asyncio.wait([self.ended], timeout=STOP_SECONDS)

    def activity(self) -> float | None:
        """The processor time that it has used, or None while it is busy. An unchanged figure means it is idle."""
        with suppress(psutil.Error):
            family = self._family()
            if not any(one.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) for one in family):
                return sum(sum(one.cpu_times()[:2]) for one in family)
        return None

    @property
    def obituary(self) -> str:
        """How it ended, to follow its name in a sentence."""
        how = TOO_LARGE + ", and was stopped" if self.flooded else f"exited with code {self.exit_code}"
        with suppress(ValueError):
            how += f" ({signal.Signals(-(self.exit_code or 0)).name})"
        return f"{how}.{self.last_errors}"

    @property
    def last_errors(self) -> str:
        return " Its last lines on stderr:\n" + "\n".join(self._last_errors) if self._last_errors else ""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr.feed(data)
            if self._stderr.unfinished > LONGEST_STDERR_LINE:
                self._stderr.flush()
        elif not self.flooded:
            self._on_output(data)
            if self._stdout.unfinished > MAX_MESSAGE_BYTES:
                self._stdout.take_rest()
                self.stop_flood()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        # A peer that has closed its output can never answer.
        if fd == 1 and self._is_peer:
            self._hang_up(at_once=False)

    def stop_flood(self) -> None:
        self.flooded = True
        self._hang_up(at_once=True)

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def process_exited(self) -> None:
        assert self._transport and self._lifeline
        self.exit_code = self._transport.get_returncode()
        try:
            self.exit_code = int(self._lifeline.recv(16))
        except (OSError, ValueError):
            # The keeper itself was killed, and had no time to tidy up.
            if os.name == "posix":
                with suppress(OSError):
                    os.killpg(self._transport.get_pid(), signal.SIGKILL)
        self._lifeline.close()
        # Its pipes end by themselves, unless a process that got away still holds them.
        self._give_up_on_pipes = asyncio.get_running_loop().call_later(1, self._transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        assert self._transport
        self._give_up_on_pipes.cancel()
        self._transport.close()
        self._stdout.flush()
        self._stderr.flush()
        self._record("exit", str(self.exit_code))
        self._unread.put_nowait(None)
        self._writable.set()
        self.ended.set_result(None)

    def _hang_up(self, at_once: bool) -> None:
        assert self._lifeline
        self.close_input()
        with suppress(OSError):
            if at_once:
                self._lifeline.send(b"!")
            else:
                self._lifeline.shutdown(socket.SHUT_WR)

    def _family(self) -> list[psutil.Process]:
        assert self._transport
        with suppress(psutil.Error):
            root = psutil.Process(self._transport.get_pid())
            return [*root.children(recursive=True), root]
        return []

    def _stderr_line(self, line: bytes) -> None:
        if text := line.decode(self._encoding, errors="backslashreplace").rstrip():
            self._last_errors.append(masked_start(text, 500))
            self._record("stderr", text)
