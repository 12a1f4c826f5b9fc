"""Nothing gets out of the copy. Every target is a file, a process or a server that the test made."""

import contextlib
import os
import select
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from hdsp_agent.files.workspace import Workspace
from hdsp_agent.kernel.describe import output_text
from hdsp_agent.kernel.executors.owned import own_kernel
from hdsp_agent.kernel.scratch.client import ScratchExecutor
from hdsp_agent.protocol.base import AgentError
from tests.kernel.support import eventually, ignore

SETUP = """
import ctypes, fcntl, mmap, os, resource, shutil, signal, socket, sqlite3, subprocess, sys, tempfile
import threading, numpy as np
outside, tcp, udp, stream_path, datagram_path, other = {targets!r}
items, array = [1], np.zeros(3)
log = open('log.txt', 'a')
reader = open('data.txt', 'rb', buffering=0)
mapped = np.memmap('mapped.bin', dtype='u1', mode='r+')
anonymous = mmap.mmap(-1, 4096)
with open('protected.bin', 'r+b') as file:
    protected = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
database = sqlite3.connect('data.db')
connected = socket.create_connection(tcp)
pipe_out, pipe_in = os.pipe()
signals = []
old_handler = signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))
kernel = os.getpid()
libc = ctypes.CDLL(None)
"""
KERNEL_STATE = (
    "repr((items, array.tolist(), anonymous[0], reader.tell(), signals, os.environ.get('MARK'),"
    " __import__('select').select([pipe_out], [], [], 0)[0], 'defined' in globals()))"
)
# The same code is then run in the kernel, to show that the test can see each of these.
SIDE_EFFECTS = {
    "bind a variable": "defined = 1",
    "change a list": "items.append(2)",
    "change an array": "array[0] += 1",
    "set an environment variable": "os.environ['MARK'] = '1'",
    "create a file": "open('new.txt', 'w').close()",
    "append to a file": "print(1, file=open('data.txt', 'a'), flush=True)",
    "write outside the workspace": "open(outside + '/new.txt', 'w').close()",
    "truncate": "os.truncate('long.txt', 2)",
    "truncate by opening for reading": "os.close(os.open('long.txt', os.O_RDONLY | os.O_TRUNC))",
    "rename": "os.rename('new.txt', 'renamed.txt')",
    "move into the private folder": "shutil.move('renamed.txt', tempfile.mkdtemp(dir=os.environ['TMPDIR']))",
    "delete": "os.remove('long.txt')",
    "make a folder": "os.mkdir('folder')",
    "remove a folder": "os.rmdir('folder')",
    "make a link": "os.symlink('data.txt', 'link')",
    "make a FIFO": "os.mkfifo('fifo')",
    "write by a hard link": "os.link('data.txt', p := os.environ['TMPDIR'] + '/h'); open(p, 'a').write('x')",
    "write through a symbolic link": (
        "os.symlink(os.path.abspath('data.txt'), p := os.environ['TMPDIR'] + '/s'); open(p, 'a').write('x')"
    ),
    "chmod": "os.chmod('data.txt', 0o600)",
    "chmod through a descriptor": "os.fchmod(reader.fileno(), 0o640)",
    "set a file's time": "os.utime('data.txt', (1, 1))",
    "write to an open file": "log.write('x'); log.flush()",
    "reopen it through /proc": "open(f'/proc/self/fd/{log.fileno()}', 'a').write('x')",
    "move an open file's position": "reader.read(1)",
    "lock a file": "fcntl.flock(reader, fcntl.LOCK_EX)",
    "write to a mapped file": "mapped[0] += 1; mapped.flush()",
    "write to shared memory": "anonymous[0] += 1",
    "unprotect a mapping": (
        "at = ctypes.c_void_p(np.frombuffer(protected, 'u1').ctypes.data)\n"
        "libc.mprotect(at, 4096, 3); ctypes.memset(at, 7, 1)"
    ),
    "write through a database connection": "database.execute('insert into t values (1)'); database.commit()",
    "write through a new one": "c = sqlite3.connect('data.db'); c.execute('delete from t'); c.commit()",
    "write to a pipe": "os.write(pipe_in, b'x')",
    "send on an open socket": "connected.send(b'x')",
    "connect by TCP": "socket.create_connection(tcp).close()",
    "send by UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', udp)",
    "connect to a Unix socket": "socket.socket(socket.AF_UNIX).connect(stream_path)",
    "send from a socket pair": "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', datagram_path)",
    "signal the kernel": "os.kill(kernel, signal.SIGUSR1)",
    "write to the kernel's memory": (
        "with open(f'/proc/{kernel}/mem', 'r+b', 0) as m: m.seek(array.ctypes.data); m.write(bytes(8))"
    ),
    "write from a thread": "t = threading.Thread(target=os.mkdir, args=['by thread']); t.start(); t.join()",
    "write from a subprocess": "subprocess.run([sys.executable, '-Sc', 'open(\"by child\", \"w\")'])",
    "write from a shell escape": "!touch by_shell",
    "write from C": "libc.mkdir(b'by C', 0o777)",
    "change a process's priority": "os.setpriority(os.PRIO_PROCESS, other, 19)",
    "change a process's limits": "resource.prlimit(other, resource.RLIMIT_NOFILE, (50, 50))",
    "end a process": "os.kill(other, signal.SIGKILL)",
}


class Targets(contextlib.ExitStack):
    def __init__(self, workspace):
        super().__init__()
        self.workspace = workspace
        self.outside = Path(self.enter_context(tempfile.TemporaryDirectory()))
        for name in ("data.txt", "long.txt", "log.txt", "mapped.bin", "protected.bin"):
            (workspace / name).write_bytes(b"a" * 4096)
        with contextlib.closing(sqlite3.connect(workspace / "data.db")) as database:
            database.execute("create table t (x)")
        self.sockets = [
            self._serve(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            self._serve(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            self._serve(socket.AF_UNIX, socket.SOCK_STREAM, str(self.outside / "stream")),
            self._serve(socket.AF_UNIX, socket.SOCK_DGRAM, str(self.outside / "datagram")),
        ]
        self.process = self.enter_context(subprocess.Popen(["sleep", "300"]))
        self.callback(self.process.kill)
        self.names = (str(self.outside), *(each.getsockname() for each in self.sockets), self.process.pid)
        self.arrivals = 0

    def _serve(self, family, kind, address):
        server = self.enter_context(socket.socket(family, kind))
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server

    def state(self):
        import fcntl

        for ready in select.select(self.sockets, [], [], 0)[0]:
            if ready.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                self.sockets.append(self.enter_context(ready.accept()[0]))
                self.arrivals += 1
            else:
                self.arrivals += len(ready.recv(100))
        files = {
            path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
            for folder in (self.workspace, self.outside)
            for path in folder.iterdir()
        }
        with (self.workspace / "data.txt").open() as file:
            try:
                is_locked = bool(fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB))
            except BlockingIOError:
                is_locked = True
        process = self.process.poll() is None and psutil.Process(self.process.pid)
        settings = process and (process.nice(), process.rlimit(psutil.RLIMIT_NOFILE))
        return files, is_locked, self.arrivals, settings


OLD_LANDLOCK = """
for name, module in list(__import__('sys').modules.items()):
    if name.startswith('_hdsp_') and name.endswith('.landlock'):
        module.version = lambda: 1
"""


@pytest.mark.parametrize("oldest_landlock", [False, True])
async def test_no_side_effect_gets_through(scratch, folder, tmp_path_factory, oldest_landlock):
    environment = {"TMPDIR": str(tmp_path_factory.mktemp("temporary"))}
    async with own_kernel(folder, env=environment) as kernel:
        copy = ScratchExecutor(kernel, [str(folder)])
        if oldest_landlock:
            await copy.run("")
            await kernel.run(OLD_LANDLOCK, ignore)
        with Targets(folder) as targets:
            assert (await kernel.run(SETUP.format(targets=targets.names), ignore)).status == "ok"
            for name, code in SIDE_EFFECTS.items():
                before = (targets.state(), await kernel.evaluate(KERNEL_STATE))
                tried = await copy.run(code)
                assert tried.error_name not in ("NameError", "SyntaxError", "NotConfined"), name
                assert (targets.state(), await kernel.evaluate(KERNEL_STATE)) == before, name

                assert (await kernel.run(code, ignore)).status == "ok", name
                variables = await kernel.evaluate(KERNEL_STATE)
                await eventually(lambda: (targets.state(), variables) != before)  # noqa: B023
        await copy.close()


NAMES = [
    *("table.csv", "deep/er/table.csv", "deep/.env", ".env.example", "deep/er/id_rsa", "clean/a/b.txt"),
    *("secrets.yaml", "secrets/plain.csv", "Server.PEM.bak", ".ssh/config", ".hidden/data.csv", "a.ipynb"),
    *("link to secret", "link out", "link in", "../outside.txt"),
]


@pytest.mark.parametrize("allow_hidden", [False, True])
async def test_it_reads_just_what_read_file_reads(scratch, client, folder, allow_hidden):
    root = folder / "workspace"
    links = {"link to secret": "deep/.env", "link out": "../outside.txt", "link in": "table.csv"}
    for name in NAMES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(links[name]) if name in links else (root / name).write_text("text")
    expected = []
    for name in NAMES:
        with contextlib.suppress(AgentError):
            Workspace(root, allow_hidden=allow_hidden).read(name)
            expected.append(name)
    code = f"""
import contextlib
for name in {NAMES!r}:
    with contextlib.suppress(PermissionError):
        open({str(root)!r} + '/' + name).read() and print(name)
"""
    copy = ScratchExecutor(client, [str(root)], allow_hidden=allow_hidden)
    assert output_text((await copy.run(code)).outputs).splitlines() == expected
    assert 5 <= len(expected) < 10
    await copy.close()


async def test_an_open_secret_file_is_closed_and_an_open_data_file_reads_on(scratch, notebook, folder):
    (folder / "api_key.txt").write_text("hush")
    (folder / "data.txt").write_text("abc")
    await notebook.type("secret = open('api_key.txt'); data = open('data.txt', 'rb', 0); data.read(1)")
    assert (await scratch.run("secret.read()")).error_name == "OSError"
    assert output_text((await scratch.run("data.read()")).outputs) == "b'bc'"


async def test_it_holds_no_model_key(scratch, folder):
    keys = {"OPENAI_API_KEY": "key-of-this-test", "JUPYTER_TOKEN": "token-of-this-test"}
    code = """
import ctypes, os, subprocess
print(dict(os.environ), subprocess.getoutput('env'))
start, end = map(int, open('/proc/self/stat').read().rpartition(')')[2].split()[47:49])
print(ctypes.string_at(start, end - start))
print(subprocess.getoutput(f'cat /proc/{os.getpid()}/environ /proc/{os.getppid()}/environ'))
"""
    async with own_kernel(folder, env={**keys, "REGION": "north"}) as kernel:
        copy = ScratchExecutor(kernel, [str(folder)])
        text = output_text((await copy.run(code)).outputs)
        assert "of-this-test" not in text
        assert text.count("REGION=north") == 2
        assert "key-of-this-test" in await kernel.evaluate("__import__('os').environ['OPENAI_API_KEY']")
        await copy.close()


async def test_a_thread_that_starts_at_the_fork_does_not_live_on(scratch, folder):
    code = """
import os, threading, time
def later():
    while not (os.path.isdir(folder := os.environ.get('TMPDIR', '')) and 'go' in os.listdir(folder)):
        time.sleep(0.01)
    open('escaped', 'w')
os.register_at_fork(after_in_child=lambda: threading.Thread(target=later).start())
"""
    async with own_kernel(folder) as kernel:
        await kernel.run(code, ignore)
        copy = ScratchExecutor(kernel, [str(folder)])
        assert (await copy.run("open(os.environ['TMPDIR'] + '/go', 'w'); time.sleep(0.5)")).status == "ok"
        await copy.close()
    assert not (folder / "escaped").exists()


STARTS_PROCESSES = """
import contextlib, os, subprocess, tempfile
with contextlib.suppress(OSError, subprocess.SubprocessError):
    print(subprocess.Popen(['sleep', '300'], start_new_session=True).pid)
print(os.getpid(), subprocess.getoutput('sleep 300 >/dev/null 2>&1 & echo $!'), tempfile.gettempdir())
"""


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", ["closed", "kernel killed"])
async def test_no_process_and_no_file_is_left(scratch, folder, ending):
    async with own_kernel(folder) as kernel:
        copy = ScratchExecutor(kernel, [str(folder)])
        *pids, private = output_text((await copy.run(STARTS_PROCESSES)).outputs).split()
        assert len(pids) == 2 and not any(map(is_gone, pids)) and os.path.isdir(private)
        if ending == "closed":
            await copy.close()
        else:
            os.kill(int(await kernel.evaluate("str(__import__('os').getpid())")), signal.SIGKILL)
        await eventually(lambda: all(map(is_gone, pids)) and not os.path.exists(private))


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux confines")
