"""Runs duectl."""

import json
import os
import re
import subprocess
from datetime import datetime

from harness.paths import program
from harness.timing import PATIENCE_S

REFUSED, BAD_INPUT, NOT_FOUND, UNAVAILABLE, TIMED_OUT, NOT_PENDING = 1, 2, 3, 4, 6, 7
DAMAGED = 8
# A command that takes over 5 s, as any may on a loaded machine, says how far it has got.
PROGRESS = re.compile(rb"^(\w+ed|Megabytes [\w ]+:) \d+( of \d+ \(\d+%\))?\n", re.MULTILINE)
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"
NEXT_YEAR = datetime.now().year + 1


class Duectl:
    def __init__(self, address):
        self.environment = {**os.environ, "NAMESRV_ADDR": address, "TZ": BERLIN}

    def start(self, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE):
        return subprocess.Popen(
            [program("duectl"), *arguments],
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            env=self.environment,
        )

    def run(self, *arguments, body=b"", code=0):
        """Returns standard output, or standard error if a failure is expected."""
        with self.start(*arguments) as process:
            try:
                output, errors = process.communicate(body, PATIENCE_S)
            finally:
                process.kill()
        assert process.returncode == code, errors
        assert code or not PROGRESS.sub(b"", errors), errors
        return (errors if code else output).decode()

    def json(self, *arguments, body=b""):
        return json.loads(self.run(*arguments, "--json", body=body))

    def consume(self, topic, count, *arguments):
        lines = self.run("consume", topic, f"--count={count}", "--json", *arguments).splitlines()
        return [json.loads(line) for line in lines]


def rows(table):
    return [line.split() for line in table.splitlines()]
