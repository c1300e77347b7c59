"""An application for gunicorn; app.js is the same for Node.

A request holds its worker for the seconds in X-Work, and is answered with the status in X-Status.
/peak gives the most requests that this process has worked on at once.
"""

import threading
import time

lock = threading.Lock()
working = peak = 0


def work(seconds):
    global working, peak
    with lock:
        working += 1
        peak = max(peak, working)
    time.sleep(seconds)
    with lock:
        working -= 1


def wsgi(environ, start_response):
    if environ["PATH_INFO"] != "/peak":
        work(float(environ["HTTP_X_WORK"]))
    body = str(peak).encode()
    status = environ.get("HTTP_X_STATUS", "200")
    start_response(f"{status} As Asked", [("content-length", str(len(body)))])
    return [body]
