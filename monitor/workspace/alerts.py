"""Where alerts go."""

from monitor.settings import Settings, Url


class Slack(Settings):
    webhook_url: Url


class AlertSettings(Settings):
    slack: Slack | None = None
