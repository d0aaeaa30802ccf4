"""signals.py SCENARIO COMMAND...: signals a job as shells and supervisors do, and prints what the
job saw and did. The job is this script with the scenario `job`, started through COMMAND."""

import atexit
import ctypes
import fcntl
import os
import pty
import select
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

MARK = signal.SIGRTMAX
CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, MARK})
JOB = [*sys.argv[2:], sys.executable, __file__, "job"]
libc = ctypes.CDLL(None)


def job():
    """Prints each signal's number and value. With `stops`, SIGTSTP keeps its default action."""
    wanted = set(CATCHABLE) - ({signal.SIGTSTP} if "stops" in sys.argv else set()) | {
        MARK
    }
    signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
    if "leads" in sys.argv and os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    if "reads" in sys.argv:
        input()
    print(os.getpid(), flush=True)
    mask = (ctypes.c_uint64 * 16)(sum(1 << number - 1 for number in wanted))
    info = (ctypes.c_int * 32)()
    while True:
        if libc.sigwaitinfo(mask, info) > 0:
            print(info[0], info[6], flush=True)


class Job:
    def __init__(self, *words, **how):
        self.process = subprocess.Popen(
            [*JOB, *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            **how,
        )
        self.id, self.output = self.process.pid, self.process.stdout
        atexit.register(self.process.kill)
        self.app = int(self.line())

    def line(self):
        assert select.select([self.output], [], [], 60)[0], "the job is silent"
        return self.output.readline().decode().strip()

    def seen(self):
        """The next signal, and any others up to a mark, which comes behind all that is passed on."""
        lines = [self.line()]
        os.kill(self.id, MARK)
        while not (line := self.line()).startswith(f"{MARK:d} "):
            lines.append(line)
        return lines

    def change(self):
        status = os.waitpid(self.id, os.WUNTRACED)[1]
        return (
            f"stopped by {os.WSTOPSIG(status)}"
            if os.WIFSTOPPED(status)
            else f"ended by {os.WTERMSIG(status)}"
        )

    def end(self):
        os.kill(self.id, signal.SIGKILL)
        print(self.change())


def wait_for_stop(process):
    while Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "T":
        time.sleep(0.01)


def each():
    """Every signal, for the process and for its group."""
    job = Job(start_new_session=True)
    for number in CATCHABLE:
        for send in os.kill, os.killpg:
            send(job.id, number)
            print(send.__name__, job.seen())
    for value in range(200):
        libc.sigqueue(job.id, signal.SIGRTMIN, ctypes.c_void_p(value))
    print(job.seen())
    job.end()


def leader():
    """The app makes sure that it leads a group, as `timeout` does."""
    job = Job("leads", process_group=0)
    os.killpg(job.id, signal.SIGTERM)
    print(job.seen())
    job.end()


def stops():
    job = Job("stops", process_group=0)
    for number in signal.SIGTSTP, signal.SIGSTOP:
        for stop in os.kill, os.killpg:
            for resume, target in (
                (os.kill, job.id),
                (os.killpg, job.id),
                (os.kill, job.app),
            ):
                # A SIGSTOP for the group stops the witness too, which then cannot continue `run`.
                if (number, stop, resume) == (signal.SIGSTOP, os.killpg, os.kill):
                    target = job.id
                stop(job.id, number)
                change = job.change()
                wait_for_stop(job.app)
                resume(target, signal.SIGCONT)
                print(stop.__name__, change, resume.__name__, job.seen())
    job.end()


def terminal():
    """The job reads its terminal, which then sends its keys' signals, a new size and a hang-up."""
    outer, inner = pty.openpty()
    os.write(outer, b"line\n")
    job = Job(
        "reads",
        stdin=inner,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    for key in b"\x03", b"\x1c", b"\x1a":
        os.write(outer, key)
        print(key, job.seen())
    termios.tcsetwinsize(outer, (11, 22))
    print(job.seen())
    os.close(outer)
    print(sorted([job.line(), *job.seen()]))
    job.end()


def parent():
    """The app tells its parent that it is ready, and is then ended by a real-time signal."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    script = "kill -USR1 $PPID; read line; kill -40 $$"
    process = subprocess.Popen(
        [*sys.argv[2:], "sh", "-c", script],
        stdin=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    print(signal.sigtimedwait([signal.SIGUSR1], 60).si_signo)
    process.communicate(b"\n")
    print("ended by", -process.returncode)


if sys.argv[1] != "job":
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(100)
globals()[sys.argv[1]]()
