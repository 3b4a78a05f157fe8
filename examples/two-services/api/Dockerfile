ARG BASE_IMAGE=busybox:1.37
FROM $BASE_IMAGE
ENV GREETING="Hello from api"
COPY start.sh /
CMD ["sh", "/start.sh"]
