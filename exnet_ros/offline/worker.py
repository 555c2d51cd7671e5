"""A local worker: calls come pickled on standard input, and their results go back on standard output."""

import os
import pickle
import queue
import sys
import threading
from contextlib import suppress


def serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's print must not land among the replies
    calls: queue.SimpleQueue = queue.SimpleQueue()

    def listen() -> None:
        try:
            with suppress(EOFError):
                while True:
                    calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(1)  # the parent is gone, so nobody waits for the job in hand

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, args, kwargs = calls.get()
        try:
            reply = False, function(*args, **kwargs)
        except Exception as error:
            reply = True, error
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve()
