"""axe-core, which audits a web page for accessibility. It is downloaded once for the machine."""

import subprocess

from harness.paths import CACHE, locked

VERSION = "4.10.3"


def script() -> str:
    with locked(CACHE / f"axe-core-{VERSION}") as folder:
        file = folder / "node_modules/axe-core/axe.min.js"
        if not file.exists():
            options = ["--silent", "--no-save", "--ignore-scripts", "--no-audit"]
            command = ["npm", "install", *options, "--prefix", str(folder), f"axe-core@{VERSION}"]
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
        return file.read_text()
