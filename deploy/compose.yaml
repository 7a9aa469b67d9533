# A bot that is added here as a service uses http://botpace:8480 as its base URL.
name: botpace

services:
  botpace:
    build: ..
    restart: unless-stopped
    # Longer than timeouts.shutdown.
    stop_grace_period: 40s
    environment:
      BOTPACE_ADMIN_LISTEN: 0.0.0.0:8481
      BOTPACE_ADMIN_TOKEN: ${BOTPACE_ADMIN_TOKEN:?set it to the dashboard's password}
    ports:
      - 127.0.0.1:8480:8480
      - 127.0.0.1:8481:8481
    ulimits:
      nofile: 65536
    volumes:
      - data:/var/lib/botpace

volumes:
  data:
