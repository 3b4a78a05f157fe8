ARG BASE_IMAGE=busybox:1.37-musl
FROM $BASE_IMAGE AS build
COPY greeting.txt /src/
# In place of a compiler, this step puts the source into the program's file and into its page.
RUN mkdir -p /out/site \
    && cat /bin/busybox /src/greeting.txt >/out/httpd && chmod +x /out/httpd \
    && tr a-z A-Z </src/greeting.txt >/out/site/index.html

# No shell, no tar and no libc.
FROM scratch
COPY --from=build /out /
USER 65532
ENTRYPOINT ["/httpd", "-f", "-p", "8080", "-h", "/site"]
