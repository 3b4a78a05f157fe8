ARG BASE_IMAGE=busybox:1.37
FROM $BASE_IMAGE
COPY site /site
CMD ["sh", "-c", "echo 'web is listening'; exec httpd -f -vv -p 8080 -h /site"]
