"""A webhook that keeps the alerts that it gets."""

import http.server
import json
import threading


class Webhook(http.server.ThreadingHTTPServer):
    """Answers with each of `refusals` first."""

    def __init__(self, lab, refusals=()):
        self.alerts, self.refusals = [], list(refusals)
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/s3cret"
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()
        lab.closers += [self.shutdown, self.server_close]

    def of(self, kind):
        return [alert for alert in self.alerts if alert.get("kind") == kind]


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.refusals.pop(0) if self.server.refusals else 200
        self.server.alerts += [alert] * (status == 200)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass
