"""Wrappers around SLURM's commands, for two things that Snakemake's SLURM plugin does not do.

It gives up on a job at a submit limit, and waits for ever on one that is `CANCELLED by 1000` or finally `PREEMPTED`.
Run as a script, this file is the wrapper, so it imports nothing but the standard library.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

_SUBMIT_LIMIT = re.compile(rb"(QOS|Assoc)\w*(MaxSubmit|GrpSubmit)\w*")
_STATE = re.compile(rb"^([\d_]+)\|(CANCELLED by \d+|PREEMPTED)$", re.MULTILINE)
_LONGEST_PAUSE_SECONDS = 60


def wrap_commands(folder: Path) -> None:
    """Put wrappers first on the PATH of this process, for those of the commands that exist."""
    folder.mkdir()
    for name in ("sbatch", "sacct", "squeue"):
        if real := shutil.which(name):
            words = [sys.executable, "-I", __file__, str(folder / name), real, str(os.getpid())]
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            (folder / name).chmod(0o755)
    os.environ["PATH"] = os.pathsep.join([str(folder), os.environ.get("PATH", "")])
    threading.Thread(target=_tell_of_waiting, args=[folder / "waiting"], daemon=True).start()


def stop_waiting(folder: Path) -> None:
    (folder / "sbatch").unlink(missing_ok=True)


def _tell_of_waiting(note: Path) -> None:
    """The plugin swallows what a wrapper prints."""
    while not note.exists():
        time.sleep(1)
    print(
        "fairtrial: SLURM's limit on submitted jobs is reached. Further jobs wait for room.",
        file=sys.stderr,
        flush=True,
    )


def _submit(wrapper: Path, command: list[str], workflow: int) -> subprocess.CompletedProcess[bytes]:
    script, pause = sys.stdin.buffer.read() if "/dev/stdin" in command else b"", 1
    while True:
        done = subprocess.run(command, input=script, capture_output=True)
        if done.returncode == 0 or not _SUBMIT_LIMIT.search(done.stderr):
            return done
        wrapper.with_name("waiting").touch()
        for _ in range(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS)):
            time.sleep(1)
            os.kill(workflow, 0)  # raises if it has ended
            if not wrapper.exists():
                return done


def _query(command: list[str]) -> subprocess.CompletedProcess[bytes]:
    def plain(state: re.Match[bytes]) -> bytes:
        return state[0] if state[2] == b"PREEMPTED" and _is_queued(state[1].decode()) else state[1] + b"|CANCELLED"

    done = subprocess.run(command, capture_output=True)
    done.stdout = _STATE.sub(plain, done.stdout)
    return done


def _is_queued(job: str) -> bool:
    """A preempted job that SLURM will start again is."""
    if not shutil.which("squeue"):
        return False
    state = subprocess.run(["squeue", "--noheader", "--format=%T", "--jobs", job], capture_output=True).stdout
    return bool(re.match(rb"PENDING|RUNNING|REQUEUE|SUSPENDED|CONFIGURING|COMPLETING", state))


if __name__ == "__main__":
    wrapper, real, workflow, *words = sys.argv[1:]
    if wrapper.endswith("sbatch"):
        answer = _submit(Path(wrapper), [real, *words], int(workflow))
    else:
        answer = _query([real, *words])
    sys.stdout.buffer.write(answer.stdout)
    sys.stderr.buffer.write(answer.stderr)
    sys.exit(answer.returncode)
