"""Drives headless Chromium over its debugging pipe: browser.py BROWSER [FLAG...]

Each line of standard input is a JavaScript expression, or a DevTools method and its parameters
after a "!". Each gets one line back: a string as it is, and anything else as JSON.
An empty line ends the browser.
"""

import fcntl
import json
import os
import subprocess
import sys


class Browser:
    def __init__(self, command):
        commands, self.commands = os.pipe()
        self.answers, answers = os.pipe()
        theirs = [fcntl.fcntl(fd, fcntl.F_DUPFD, 10) for fd in (commands, answers)]
        os.close(commands)
        os.close(answers)
        plumbing = f'exec "$@" 3<&{theirs[0]} 4>&{theirs[1]}'
        self.process = subprocess.Popen(["bash", "-c", plumbing, "-", *command, "--remote-debugging-pipe"],
                                        pass_fds=theirs, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        for fd in theirs:
            os.close(fd)
        self.unread, self.serial, self.session = b"", 0, {}
        target = self.call("Target.createTarget", {"url": "about:blank"})
        self.session = self.call("Target.attachToTarget", {**target, "flatten": True})

    def receive(self):
        while b"\0" not in self.unread:
            self.unread += os.read(self.answers, 1 << 20) or sys.exit("the browser has gone")
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, parameters):
        self.serial += 1
        message = {"id": self.serial, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.serial:
            pass
        return answer.get("result", answer)

    def answer(self, line):
        if line.startswith("!"):
            method, parameters = line[1:].split(" ", 1)
            return self.call(method, json.loads(parameters))
        outcome = self.call("Runtime.evaluate", {"expression": line, "awaitPromise": True, "returnByValue": True})
        return outcome.get("exceptionDetails") or outcome.get("result", {}).get("value", "")


browser = Browser(sys.argv[1:])
while request := sys.stdin.readline().strip():
    value = browser.answer(request)
    print(" ".join(value.split()) if isinstance(value, str) else json.dumps(value), flush=True)
os.close(browser.commands)
browser.process.wait()
