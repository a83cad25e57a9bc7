FROM python:3.11-slim-trixie

# These run teams' algorithms and organizers' scoring programs.
# Debian 13 has bubblewrap 0.11, the oldest that will do.
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap skopeo umoci \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 10001 medalist && install -d -o medalist -m 700 /data
WORKDIR /app
COPY . .
ARG MORE_REQUIREMENTS=/dev/null
RUN chmod -R a+rX . \
    && pip install --no-cache-dir -r requirements.txt -r requirements-programs.txt -r "$MORE_REQUIREMENTS" \
    && python -m compileall -q challenge evaluation workers

# The code is read-only for this user, so compiled kernels are kept in its home.
ENV MEDALIST_DATA=/data MEDALIST_VERIFIER_MODELS=/data/models NUMBA_CACHE_DIR=/home/medalist/numba PYTHONUNBUFFERED=1
USER medalist
# On another model of processor, each new container compiles the kernels again when it first needs them.
RUN python -m challenge.cli.precompile
EXPOSE 8000
ENTRYPOINT ["medalist"]
CMD ["serve", "--host", "0.0.0.0"]
