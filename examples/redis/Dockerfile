FROM python:3.13-slim
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY scrapy.cfg .
COPY frontier frontier
USER 65532:65532
