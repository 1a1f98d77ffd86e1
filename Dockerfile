# One image for the server and the workers; docs/deploying.md says how to run it.
FROM python:3.12-slim-bookworm AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN uv venv /opt/ricefactor \
    && uv pip install --python /opt/ricefactor/bin/python --no-cache --compile-bytecode \
        --constraints constraints.txt .

FROM python:3.12-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bubblewrap chromium-headless-shell ffmpeg fonts-liberation git git-lfs tesseract-ocr tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ricefactor \
    && install --directory --owner ricefactor --mode 700 /data
COPY --from=build /opt/ricefactor /opt/ricefactor
ENV PATH=/opt/ricefactor/bin:$PATH RICEFACTOR_HOME=/data PYTHONUNBUFFERED=1
USER ricefactor
WORKDIR /home/ricefactor
VOLUME /data
EXPOSE 8000
# tini reaps the browsers and commands that outlive their parents.
ENTRYPOINT ["tini", "--", "rice-factor"]
CMD ["up", "--host", "0.0.0.0"]
