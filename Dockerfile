FROM python:3.13-slim
WORKDIR /app
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir --constraint constraints.txt '.[postgres,llm,mcp]' \
    && useradd --create-home duly && install -d -o duly /data
USER duly
WORKDIR /data
# Downloads the embedding model into the image.
RUN duly recall ready --store :memory:
ENV DULY_HOST=0.0.0.0
EXPOSE 8000
CMD ["duly", "serve"]
