# Python messages and type stubs, from the protoc that the grpcio-tools package holds.
# It names no input, so it works on any copy of proto/. Give the output folder with --output.
version: v2
plugins:
  - protoc_builtin: python
    protoc_path: [python3, -m, grpc_tools.protoc]
    out: .
  - protoc_builtin: pyi
    protoc_path: [python3, -m, grpc_tools.protoc]
    out: .
