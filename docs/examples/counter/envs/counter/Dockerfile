FROM python:3.11-slim
RUN pip install --no-cache-dir agentenv-framework-protocol 'mcp<2'
COPY server.py /server.py
CMD ["python3", "/server.py"]
