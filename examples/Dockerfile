# From the project's root: docker build -f examples/Dockerfile -t meerkatctl:0.3.0 .
FROM python:3.11-slim
COPY pyproject.toml constraints.txt README.md /src/
COPY meerkatctl /src/meerkatctl
COPY daemon /src/daemon
COPY tui /src/tui
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && useradd --create-home --uid 10001 meerkat \
    && install -d -o meerkat -m 0700 /data
USER 10001
ENV MEERKAT_DATA_DIR=/data MEERKAT_HOST=0.0.0.0 XDG_CONFIG_HOME=/data/config
VOLUME /data
EXPOSE 7070 9090
ENTRYPOINT ["meerkatctl"]
CMD ["serve"]
