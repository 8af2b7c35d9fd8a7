"""Drives `daybook sql` through a pseudo-terminal, and fails on unexpected output."""

import os
import pty
import select
import sys
import time

child, terminal = pty.fork()
if child == 0:
    os.execv(sys.argv[1], ["daybook", "sql"])
output = b""


def expect_output(text):
    global output
    while text not in output:
        if not select.select([terminal], [], [], 60)[0]:
            os.kill(child, 9)
            sys.exit(f"expected {text} after {output}")
        output += os.read(terminal, 4096)
    output = output.split(text, 1)[1]


def send_keys(keys, prompt=b"daybook> "):
    expect_output(prompt)
    os.write(terminal, keys)


send_keys(b"SELECT upper('found') AS word\r")
send_keys(b"FROM dolt_history_air_te\t LIMIT 1;\r", prompt=b"-> ")
expect_output(b"FOUND")

send_keys(b"SELECT 6 * 707; SELECT sum(value) FROM generate_series(1, 1000000000000);\r")
expect_output(b"4242")
time.sleep(0.3)
os.write(terminal, b"\x03")
expect_output(b"cancelled")

up_twice = b"\x1b[A\x1b[A"
send_keys(up_twice + b"\r")
expect_output(b"FOUND")
send_keys(b"\x04")
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
