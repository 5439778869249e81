"""Authlib's authorisation server, with one client and the client credentials grant."""

import threading
from wsgiref.simple_server import WSGIRequestHandler, make_server

from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import ClientMixin
from authlib.oauth2.rfc6749.grants import ClientCredentialsGrant
from flask import Flask

CLIENT_ID, CLIENT_SECRET = "shop", "c1ient+s3cret/7f:%41&"
LIFETIME = 600  # seconds


class _Grant(ClientCredentialsGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = ["client_secret_basic", "client_secret_post"]


class _Client(ClientMixin):
    def __init__(self, method):
        self.method = method

    def get_client_id(self):
        return CLIENT_ID

    def get_allowed_scope(self, scope):
        return scope or ""

    def check_client_secret(self, client_secret):
        return client_secret == CLIENT_SECRET

    def check_endpoint_auth_method(self, method, endpoint):
        return method == self.method

    def check_grant_type(self, grant_type):
        return grant_type == "client_credentials"


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


class Authorisation:
    """`granted` has each token, with the form that asked for it. A request waits while `is_open` is clear."""

    def __init__(self):
        self.client, self.granted, self.is_open = _Client("client_secret_basic"), {}, threading.Event()
        self.is_open.set()
        app = Flask(__name__)
        app.config["OAUTH2_SCOPES_SUPPORTED"] = ["contacts.read", "contacts.write"]
        app.config["OAUTH2_TOKEN_EXPIRES_IN"] = {"client_credentials": LIFETIME}
        server = AuthorizationServer(app, {CLIENT_ID: self.client}.get, self._save)
        server.register_grant(_Grant)
        app.post("/oauth/token")(lambda: self.is_open.wait(60) and server.create_token_response())
        self._server = make_server("127.0.0.1", 0, app, handler_class=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.token_url = f"{self.url}/oauth/token"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.is_open.set()
        self._server.shutdown()
        self._server.server_close()

    def guard(self, handler):
        """A service's answer: 200 for a token that was granted, and otherwise a 401 that echoes it."""
        given = handler.headers.get("Authorization", "")
        return 200 if given.removeprefix("Bearer ") in self.granted else (401, {}, f"who is {given}?".encode())

    def _save(self, token, request):
        self.granted[token["access_token"]] = dict(request.form)
