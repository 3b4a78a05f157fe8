ARG BASE_IMAGE=busybox:1.37-musl
FROM $BASE_IMAGE
ENV GREETING=Hello
# The files belong to root, and the program does not run as root.
COPY server.sh /app/
USER 1000
CMD ["sh", "/app/server.sh"]
