#!/bin/sh
set -eu
mkdir -p /srv
printf '{"greeting": "%s"}\n' "$GREETING" >/srv/index.html
echo "api is listening, and says: $GREETING"
exec httpd -f -vv -p 8080 -h /srv
