# yaml-language-server: $schema=../schemas/schedule.schema.json
# Standard cron, in this time zone. Or: every: 30m
cron: "0 2 * * *"
timezone: UTC
run: {suite: handbook, pipeline: rag}
timeout: 1h
max_cost: 1.00
