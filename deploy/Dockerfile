# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim

# Any value but the empty one adds Java and the Spark extra.
ARG WITH_SPARK=

# openssh-client is for git remotes over SSH.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client ${WITH_SPARK:+default-jre-headless} \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
# As constraints, the pins leave out the tools that only development needs.
RUN pip install --no-cache-dir --constraint /source/requirements.txt "/source[kafka${WITH_SPARK:+,spark}]" && rm -rf /source

RUN useradd --create-home --uid 1000 headrace && install -d -o headrace /srv/lake
USER headrace
WORKDIR /home/headrace
EXPOSE 8000
ENTRYPOINT ["headrace"]
CMD ["web", "--host", "0.0.0.0"]
