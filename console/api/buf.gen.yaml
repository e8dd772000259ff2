version: v2
clean: true
plugins:
  - local: protoc-gen-py
    out: generated
  - local: protoc-gen-connectrpc
    out: generated
