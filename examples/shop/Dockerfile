# An ordinary image of a Scrapy project. Nothing of Sluice's is installed in it.
FROM python:3.13-slim
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY scrapy.cfg server.py ./
COPY shop shop
USER 65532:65532
