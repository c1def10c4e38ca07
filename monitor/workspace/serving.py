"""How the daemon and the dashboard are reached."""

from pydantic import Field

from monitor.settings import Duration, Settings, Url


class DaemonSettings(Settings):
    host: str = "127.0.0.1"
    port: int | None = Field(default=None, ge=1, le=65535)
    heartbeat_url: Url | None = None
    heartbeat_every: Duration = 60
    missed_after: Duration = 300
    dashboard: bool = False


class DashboardSettings(Settings):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8750, ge=1, le=65535)
    token: str | None = None
    allowed_hosts: list[str] = Field(default_factory=list)
