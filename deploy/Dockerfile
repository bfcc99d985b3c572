# From the repository's root: docker build -f deploy/Dockerfile -t cyclicdask .
FROM python:3.13-slim
ARG EXTRAS=eeg,c3d,s3
COPY pyproject.toml README.md LICENSE /source/
COPY cyclicdask /source/cyclicdask
RUN pip install --no-cache-dir "/source[${EXTRAS}]" \
    && useradd --create-home --uid 1000 cyclicdask \
    && install --directory --owner cyclicdask /data
COPY deploy/dask.yaml /etc/dask/cyclicdask.yaml
# Kernels are compiled for the processor that runs them. On the shared volume, workers compile them once for all.
ENV NUMBA_CACHE_DIR=/data/.kernels
USER 1000
WORKDIR /data
CMD ["cyclicdask", "--help"]
