# yaml-language-server: $schema=../schemas/schedule.schema.json
cron: "0 8 * * 1"
report: weekly
