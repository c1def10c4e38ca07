cron: "0 8 * * 1"
report: weekly
