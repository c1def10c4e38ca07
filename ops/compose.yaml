# WORKSPACE=/path/to/workspace docker compose -f ops/compose.yaml up -d
# The workspace must be writable by user 1000. In monitor.yaml, give Ollama's models base_url: http://ollama:11434.
# The host needs the NVIDIA Container Toolkit.
x-gpus: &gpus
  resources:
    reservations:
      devices:
        - {driver: nvidia, count: all, capabilities: [gpu]}

services:
  goldwatch:
    build: {context: .., dockerfile: ops/Dockerfile}
    restart: unless-stopped
    init: true
    stop_grace_period: 60s
    depends_on: [ollama]
    volumes: ["${WORKSPACE:?the folder that holds monitor.yaml}:/workspace"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    deploy: *gpus
  ollama:
    image: ollama/ollama
    restart: unless-stopped
    environment: {OLLAMA_NO_CLOUD: "1"}
    volumes: ["ollama:/root/.ollama"]
    deploy: *gpus

volumes:
  ollama:
