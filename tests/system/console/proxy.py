"""A reverse proxy in front of the console, which a test can make fail or hold answers back."""

import http.client
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.ports import LOOPBACK


class Proxy:
    """`passes` is called with the method and path of each request that the broker has answered.
    It may block. If it returns false, the browser gets the proxy's own error page."""

    def __init__(self, broker):
        self.passes = lambda method, path: True
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def relay(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with closing(http.client.HTTPConnection(broker.host, broker.port + 1)) as upstream:
                    upstream.request(self.command, self.path, body, dict(self.headers))
                    response = upstream.getresponse()
                    content = response.read()
                with suppress(ConnectionError):  # the browser no longer wants the answer
                    if not proxy.passes(self.command, self.path):
                        self.send_error(502)
                        return
                    self.send_response_only(response.status)
                    for name, value in response.getheaders():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_POST = do_PATCH = do_DELETE = relay  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        self.host, self.port = LOOPBACK, self._server.server_port - 1  # as a broker has them
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
