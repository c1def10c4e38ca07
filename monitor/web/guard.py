"""Who may read and write: the Host header, the token, and proof that a form came from one of our own pages."""

import hmac
import ipaddress
import secrets
import socket
import time
from urllib.parse import urlsplit

from aiohttp import web

from monitor.errors import InputError
from monitor.workspace.serving import DashboardSettings

SESSION_COOKIE = "goldwatch_session"
SESSION_SECONDS = 30 * 86400
_SHORTEST_TOKEN = 16


class Guard:
    def __init__(self, settings: DashboardSettings, public_url: str | None) -> None:
        self.token = settings.token
        how = 'Set dashboard: {token: "${GOLDWATCH_TOKEN}"} in monitor.yaml, with a value from `openssl rand -hex 16`'
        if self.token is None and not _is_loopback(settings.host):
            raise InputError(f"Listening on {settings.host} needs a token. {how}, or listen on 127.0.0.1.")
        if self.token is None and settings.allowed_hosts:
            raise InputError(f"dashboard.allowed_hosts opens it to other machines, which needs a token. {how}.")
        if self.token is not None and len(self.token) < _SHORTEST_TOKEN:
            raise InputError(f"dashboard.token has fewer than {_SHORTEST_TOKEN} characters. {how}.")
        named = (settings.host, socket.gethostname(), urlsplit(public_url or "").netloc, *settings.allowed_hosts)
        self._names = {_host_name(name) for name in named} - {""}
        # With a token, sessions and open forms outlive a restart, and all end when the token changes.
        self._key = self.token.encode() if self.token else secrets.token_bytes(32)

    def host_problem(self, request: web.Request) -> str | None:
        """A page elsewhere can point a name of its own at this address (DNS rebinding), but can't hide that name."""
        name = _host_name(request.headers.get("Host", ""))
        if _is_loopback(name) or (self.token and (name in self._names or _address(name))):
            return None
        cure = (
            "Add it to dashboard.allowed_hosts"
            if self.token
            else "Use localhost, or set dashboard.token and dashboard.allowed_hosts"
        )
        return f'This dashboard doesn\'t answer to the name "{name}". {cure}.'

    def is_token(self, given: str) -> bool:
        return self.token is not None and _same(given.strip(), self.token)

    def admits(self, request: web.Request) -> bool:
        if self.token is None:
            return True
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.is_token(given)
        until, _, signature = request.cookies.get(SESSION_COOKIE, "").partition(".")
        return _same(signature, self._signed(f"session {until}")) and int(until) > time.time()

    def session(self) -> str:
        until = int(time.time()) + SESSION_SECONDS
        return f"{until}.{self._signed(f'session {until}')}"

    def form_proof(self, request: web.Request) -> str:
        """Tied to the session, so that the one on the sign-in page is no use against someone who has signed in."""
        return self._signed(f"form {request.cookies.get(SESSION_COOKIE, '') if self.token else ''}")

    def is_own_form(self, request: web.Request, proof: str) -> bool:
        from_here = request.headers.get("Sec-Fetch-Site", "same-origin") in ("same-origin", "none")
        return from_here and _same(proof, self.form_proof(request))

    def _signed(self, text: str) -> str:
        return hmac.new(self._key, text.encode(errors="replace"), "sha256").hexdigest()


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())


def _host_name(host: str) -> str:
    """Without its port, and empty if it is malformed."""
    try:
        return host if _address(host) else "" if "@" in host else (urlsplit(f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return name == "localhost" or (address is not None and address.is_loopback)
