#!/bin/sh
set -e
mkdir -p /tmp/site
echo "$GREETING from the script, as user $(id -u)" >/tmp/site/index.html
echo 'script is listening'
exec httpd -f -p 8080 -h /tmp/site
